"""Error-controlled steps within one snapshot interval, chosen for each sample on its own."""

from dataclasses import dataclass

import torch
from torch import Tensor

from closure.equations import Equation
from closure.errors import SetupError, require_count, require_positive
from closure.loops import Tensors, forbid_recording, scan
from closure.solvers.base import Scheme, Step, Work
from closure.solvers.fixed import SchemeSolver
from closure.tensors import PerSample, State, sample_mean

SAFETY, MIN_FACTOR, MAX_FACTOR = 0.9, 0.2, 5.0


class AdaptiveSolver(SchemeSolver):
    """Keeps the root mean square of error / (atol + rtol |u|) below 1 on every step.

    A sample that needs more than `max_steps` attempts in one interval has diverged and becomes NaN.
    Gradients pass through the accepted steps, not through the choice of their sizes.
    """

    def __init__(
        self,
        scheme: Scheme,
        step: float | None = None,
        rtol: float = 1e-3,
        atol: float = 1e-6,
        max_steps: int = 1000,
    ) -> None:
        super().__init__(scheme, step)
        if not scheme.has_error_estimate:
            raise SetupError(
                f"{scheme.name} has no error estimate to choose steps by. "
                "Set solver.adaptive=false, or use solver=tsit5, vern7, kencarp47 or rodas4p."
            )
        require_positive("rtol", rtol)
        require_positive("atol", atol)
        require_count("max_steps", max_steps)
        self.rtol, self.atol, self.max_steps = rtol, atol, max_steps

    def bind(self, equation: Equation, dt: float, work: Work | None = None) -> Step:
        longest = min(self.step or dt, dt)
        hardest = dt / self.max_steps * equation.linear.symbol.exact
        unstable = (hardest.real <= 0) & (self.scheme.amplification(hardest).abs() > 1.01)
        if unstable.any() or longest * self.max_steps < dt:
            raise SetupError(
                f"{self.scheme.name} needs more than {self.max_steps} steps per snapshot here. Raise "
                "solver.max_steps or solver.step, or use a solver for stiff equations such as solver=kencarp47."
            )
        return _AdaptiveSteps(self, equation, dt, longest, work)


@dataclass(frozen=True, eq=False)
class _AdaptiveSteps:
    solver: AdaptiveSolver
    equation: Equation
    dt: float
    longest: float
    work: Work | None

    def __call__(self, t: PerSample, u: State) -> State:
        forbid_recording()
        whole = torch.full_like(t, self.dt)
        carry: Tensors = (u, whole, whole if self.longest == self.dt else torch.full_like(t, self.longest))
        end_time = t.add(self.dt).unsqueeze(1)
        sizes: list[Tensor] = []
        if self.longest == self.dt:
            # Often one step does for every sample, and then it needs no replay.
            carry = self._try(carry, end_time, sizes)
            if not carry[1].any():
                return carry[0]
        with torch.no_grad():
            attempts = len(sizes)
            while attempts < self.solver.max_steps and carry[1].any():
                # Longer searches are checked less often: each check is a call from Python.
                count = 1 if self.work else min(1 + attempts // 4, self.solver.max_steps - attempts)
                carry = self._try(carry, end_time.expand(-1, count, *t.shape[1:]), sizes)
                attempts += count
        end, remaining, _ = carry
        if torch.is_grad_enabled():
            # Replaying the accepted steps keeps rejected ones, which may overflow, out of the gradient.
            (end, _), _ = scan(self._replay, (u, t), (_accepted_first(torch.cat(sizes, 1).detach()),))
        return end + torch.where(remaining > 0, torch.nan, 0.0) if attempts == self.solver.max_steps else end

    def _try(self, carry: Tensors, end_time: Tensor, sizes: list[Tensor]) -> Tensors:
        """Makes one attempt for each entry of `end_time`, and adds their sizes (0 if rejected) to `sizes`."""
        carry, (accepted,) = scan(self._attempt, carry, (end_time,))
        sizes.append(accepted)
        if self.work:
            self.work.steps += bool(accepted.any())
            self.work.rejected_steps += not accepted.any()
        return carry

    def _attempt(self, carry: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (u, remaining, proposal), (end_time,), solver = carry, inputs, self.solver
        # Stretching a step by a hair avoids a last step of the size of a rounding error.
        h = torch.where(proposal * 1.001 >= remaining, remaining, proposal).detach()
        candidate, error = solver.scheme.step_with_error(self.equation, end_time - remaining.detach(), u, h)
        tolerance = solver.atol + solver.rtol * torch.maximum(u.abs(), candidate.abs())
        squared_error = sample_mean((error / tolerance) ** 2).detach()
        accept = squared_error <= 1
        factor = SAFETY * (squared_error + 1e-20) ** (-0.5 / solver.scheme.order)
        factor = torch.where(factor >= MIN_FACTOR, factor, MIN_FACTOR).clamp(max=MAX_FACTOR)
        taken = torch.where(accept, h, 0.0)
        alive = sample_mean(u).abs() < torch.inf
        remaining = torch.where(alive, remaining - taken, 0.0)
        return (torch.where(accept, candidate, u), remaining, (h * factor).clamp(max=self.longest)), (taken,)

    def _replay(self, carry: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (u, t), (h,) = carry, inputs
        return (self.solver.scheme.step(self.equation, t, u, h), t + h), ()


def _accepted_first(sizes: Tensor) -> Tensor:
    """Each sample's accepted sizes in order, padded with steps of size 0."""
    if sizes.shape[1] == 1:
        return sizes
    rejected = sizes == 0
    most = max(1, int((~rejected).sum(1).max()))
    return sizes.gather(1, rejected.to(torch.uint8).argsort(dim=1, stable=True)[:, :most])
