"""Equal steps that land on every snapshot."""

import copy
import math
from dataclasses import dataclass
from typing import Self

import torch

from closure.equations import Equation
from closure.errors import SetupError, require_positive
from closure.loops import Tensors, scan
from closure.solvers.base import Scheme, Solver, Step, Work
from closure.solvers.exponential import ETDRK
from closure.tensors import PerSample, State

# A decaying mode that grows this much in one interval ruins any forecast at once.
RUINOUS_GROWTH = 10.0


def count_steps(span: float, longest: float) -> int:
    """The fewest equal steps that cover `span`. Rounding never adds one: 0.3 / 0.1 gives 3."""
    return max(1, math.ceil(span / longest * (1 - 1e-6)))


class SchemeSolver(Solver):
    """A solver that repeats one scheme, in steps no longer than `step` (by default, the interval)."""

    def __init__(self, scheme: Scheme, step: float | None = None) -> None:
        if step is not None:
            require_positive("step", step)
        self.scheme, self.step = scheme, step

    def with_scheme(self, scheme: Scheme) -> Self:
        solver = copy.copy(self)
        solver.scheme = scheme
        return solver


class FixedSolver(SchemeSolver):
    """Covers each interval by the fewest equal steps of `scheme` that are no longer than `step`."""

    def bind(self, equation: Equation, dt: float, work: Work | None = None) -> Step:
        count = count_steps(dt, self.step or dt)
        if not self._is_stable(equation, dt / count, count, RUINOUS_GROWTH):
            stable = next(n for n in (count << k for k in range(64)) if self._is_stable(equation, dt / n, n))
            raise SetupError(
                f"{self.scheme.name} is unstable on this equation at a step of {dt / count:g}. "
                f"Use solver.step={dt / stable!r} or less, or a solver for stiff equations: "
                "solver=etdrk4 or solver=kencarp47."
            )
        return _FixedSteps(self.scheme, equation, dt / count, count, work)

    def _is_stable(self, equation: Equation, h: float, count: int, growth: float = 1.01) -> bool:
        z = h * equation.linear.symbol.exact
        excess = self.scheme.amplification(z).abs().log() - z.real.clamp_min(0)
        return bool((excess * count <= math.log(growth)).all())


@dataclass(frozen=True, eq=False)
class _FixedSteps:
    scheme: Scheme
    equation: Equation
    h: float
    count: int
    work: Work | None

    def __call__(self, t: PerSample, u: State) -> State:
        if self.work:
            self.work.steps += self.count
        if self.count == 1:
            return self.scheme.step(self.equation, t, u, self.h)
        offsets = self.h * torch.arange(self.count, dtype=t.dtype, device=t.device)
        times, linear = (t[:, None] + offsets.view(-1, *t.shape[1:]),), self.equation.linear
        if self.equation.is_spectral and isinstance(self.scheme, ETDRK):
            modes = linear.to_modes(u)
            return linear.from_modes(torch.complex(*scan(self._body_in_modes, (modes.real, modes.imag), times)[0]))
        (u,), _ = scan(self._body, (u,), times)
        return u

    def _body_in_modes(self, carry: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        assert isinstance(self.scheme, ETDRK)
        modes = self.scheme.step_in_modes(self.equation, inputs[0], torch.complex(*carry), self.h)
        return (modes.real, modes.imag), ()

    def _body(self, carry: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        return (self.scheme.step(self.equation, inputs[0], carry[0], self.h),), ()
