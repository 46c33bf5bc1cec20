"""torchdiffeq's adaptive solvers behind the `Solver` interface."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from closure.equations import Equation
from closure.errors import require_choice, require_count, require_positive
from closure.loops import forbid_recording, surrounded_by, surroundings
from closure.solvers.base import Solver, Step, Work
from closure.tensors import PerSample, State

METHODS = ("dopri5", "dopri8", "bosh3", "fehlberg2", "adaptive_heun")


@dataclass(frozen=True)
class TorchdiffeqSolver(Solver):
    """Solves one sample at a time, because torchdiffeq would share its step sizes across a batch.

    With `backsolve`, gradients come from torchdiffeq's adjoint. A sample that stalls becomes NaN.
    """

    method: str = "dopri5"
    step: float | None = None
    rtol: float = 1e-3
    atol: float = 1e-6
    max_steps: int = 1000
    backsolve: bool = False

    def __post_init__(self) -> None:
        require_choice("method", self.method, *METHODS)
        require_positive("rtol", self.rtol)
        require_positive("atol", self.atol)
        require_count("max_steps", self.max_steps)
        if self.step is not None:
            require_positive("step", self.step)

    def bind(self, equation: Equation, dt: float, work: Work | None = None) -> Step:
        def advance(t: PerSample, u: State) -> State:
            forbid_recording()
            return torch.cat([self._solve(_Sample(equation, t, i, work), dt, x) for i, x in enumerate(u.split(1))])

        return advance

    def _solve(self, f: _Sample, dt: float, u: State) -> State:
        import torchdiffeq

        odeint = torchdiffeq.odeint_adjoint if self.backsolve else torchdiffeq.odeint
        times = torch.tensor([0.0, dt], dtype=torch.float64, device=u.device)
        # step_t lands a step on each end of the interval, so that nothing is interpolated.
        options = {"max_num_steps": self.max_steps, "max_step": self.step or math.inf, "step_t": times}
        try:
            return odeint(f, u, times, rtol=self.rtol, atol=self.atol, method=self.method, options=options)[1]
        except AssertionError:  # how torchdiffeq reports too many steps, underflow and non-finite states
            # Adding the NaN keeps it out of other samples' gradients. The parameters stay in the graph, so
            # that a loss over nothing but stalled samples has a NaN gradient instead of none.
            return u + torch.nan + sum(0 * parameter.sum().real for parameter in f.parameters())


class _Sample(nn.Module):
    """The equation as torchdiffeq calls it: with a scalar time since the start of the interval."""

    def __init__(self, equation: Equation, t: PerSample, index: int, work: Work | None) -> None:
        super().__init__()
        self.equation, self.start, self.work = equation, t[index, None], work or Work()
        # The adjoint calls this in the backward pass, when the conditions are no longer present.
        self.present = (whole := surroundings.get()) and whole._replace(
            tensors=tuple(x.expand(len(t), *x.shape[1:])[index, None] for x in whole.tensors)
        )

    def forward(self, elapsed: Tensor, u: State) -> State:
        with surrounded_by(self.present):
            return self.equation(self.start + elapsed.to(u.dtype), u)

    def callback_accept_step(self, *_: Tensor) -> None:
        self.work.steps += 1

    def callback_reject_step(self, *_: Tensor) -> None:
        self.work.rejected_steps += 1
