"""Fine simulations, filtered to the coarse grid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from closure.data.initial_conditions import InitialCondition, draw_states
from closure.data.trajectories import Trajectories
from closure.errors import SetupError
from closure.models import ContinuousModel
from closure.rollout import rollout
from closure.tensors import per_sample

# Fine states are filtered in pieces of about this many numbers.
PIECE_SIZE = 2**20


@dataclass(frozen=True)
class Simulation:
    """`observe` maps fine states, and their derivatives, to coarse ones, so it must be linear.

    The first `spin_up` snapshots are dropped. Each fine run gives one trajectory for each of `shifts`: it is moved by
    that many fine cells before it is observed, which is as good a solution if the equation is the same everywhere.
    """

    model: ContinuousModel
    initial_condition: InitialCondition
    observe: Callable[[Tensor], Tensor]
    spin_up: int = 0
    dtype: torch.dtype = torch.float64
    shifts: tuple[int, ...] = (0,)

    def __post_init__(self) -> None:
        if any(self.shifts):
            self.model.equation.grid.require_space("A shift", "Leave out the shifts.")

    def _views(self, u: Tensor) -> Tensor:
        return torch.stack([self.observe(u.roll(shift, -1)) for shift in self.shifts], 1).flatten(0, 1)

    @torch.no_grad()
    def run(
        self,
        seed: Sequence[int],
        trajectories: int,
        snapshots: int,
        derivatives: bool = True,
        on_progress: Callable[[float], None] = lambda fraction: None,
    ) -> Trajectories:
        """Trajectory i depends on `seed` and i alone, so a larger dataset begins with a smaller one."""
        equation, dt = self.model.equation, self.model.dt
        initial = draw_states(self.initial_condition, equation, seed, trajectories)
        piece = torch.from_numpy(initial).to(self.dtype)[:, None]
        count, *coarse_shape = self._views(piece[:, 0]).shape
        stored = piece.new_empty(1 + derivatives, count, snapshots, *coarse_shape)
        index, total, piece_length = 0, self.spin_up + snapshots, max(1, PIECE_SIZE // piece.numel())
        while True:
            for u in piece.unbind(1):
                time = torch.full((trajectories,), index * dt, dtype=torch.float64)
                if index >= self.spin_up:
                    stored[0, :, index - self.spin_up] = self._views(u)
                    if derivatives:
                        stored[1, :, index - self.spin_up] = self._views(equation(per_sample(time.to(u.dtype), u), u))
                index += 1
            if not piece[:, -1].isfinite().all():
                raise SetupError(
                    f"The fine simulation blew up before t = {(index - 1) * dt:g}. Shorten data.solver.step."
                )
            on_progress(index / total)
            if index == total:
                start_times = torch.full((count,), self.spin_up * dt, dtype=torch.float64)
                return Trajectories(stored[0], dt, start_times, stored[1] if derivatives else None)
            piece = rollout(self.model, piece[:, -1:], min(piece_length, total - index), time)
