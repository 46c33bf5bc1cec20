"""Fine simulations, filtered to the coarse grid."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from closure.conditions import Conditions
from closure.data.initial_conditions import InitialCondition, draw_states
from closure.data.samplers import Sampler, draw_conditions
from closure.data.subgrid import mirror_factor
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
    `conditions` has a sampler for each name. Those that vary in space are observed like the state.
    """

    model: ContinuousModel
    initial_condition: InitialCondition
    observe: Callable[[Tensor], Tensor]
    spin_up: int = 0
    dtype: torch.dtype = torch.float64
    shifts: tuple[int, ...] = (0,)
    conditions: Mapping[str, Sampler] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if any(self.shifts):
            self.model.equation.grid.require_space("A shift", "Leave out the shifts.")

    def _views(self, u: Tensor) -> Tensor:
        return torch.stack([self.observe(u.roll(shift, -1)) for shift in self.shifts], 1).flatten(0, 1)

    def draw_conditions(self, seed: Sequence[int], trajectories: int, snapshots: int) -> Conditions:
        """On the fine grid, for the spin-up too."""
        everyone, total = [(seed, index) for index in range(trajectories)], self.spin_up + snapshots
        model = self.model
        return draw_conditions(self.conditions, self.initial_condition, model.equation, everyone, model.dt, total)

    def observed_conditions(self, fine: Conditions) -> Conditions:
        """With a subgrid variable, each field has a part NAME_subgrid, and `mirror` says how s mirrors at an end."""
        arrays, count, dt = {}, len(fine.origins) * len(self.shifts), self.model.dt
        for name, array in fine.to("cpu", self.dtype).items():
            array = array[:, self.spin_up :] if array.shape[1] > 1 else array
            if "space" not in fine.axes[name]:
                arrays[name] = array.repeat_interleave(len(self.shifts), 0)
                continue
            seen = torch.stack([self._views(snapshot) for snapshot in array.unbind(1)], 1)
            arrays |= dict(zip((name, f"{name}_subgrid"), seen.split(1, 2), strict=False))
        if "inflow" in arrays and (compression := getattr(self.observe, "compression", None)) is not None:
            arrays["mirror"] = torch.full_like(arrays["inflow"][:, :1], float(mirror_factor(compression)))
        return Conditions(arrays, torch.full((count,), self.spin_up * dt, dtype=torch.float64), dt)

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
        given = self.draw_conditions(seed, trajectories, snapshots)
        initial = draw_states(self.initial_condition, equation, seed, trajectories, given)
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
                        with given.at(time, u):
                            rate = equation(per_sample(time.to(u.dtype), u), u)
                        stored[1, :, index - self.spin_up] = self._views(rate)
                index += 1
            if not piece[:, -1].isfinite().all():
                raise SetupError(
                    f"The fine simulation blew up before t = {(index - 1) * dt:g}. Shorten data.solver.step."
                )
            on_progress(index / total)
            if index == total:
                start_times = torch.full((count,), self.spin_up * dt, dtype=torch.float64)
                labels = stored[1] if derivatives else None
                return Trajectories(stored[0], dt, start_times, labels, conditions=self.observed_conditions(given))
            piece = rollout(self.model, piece[:, -1:], min(piece_length, total - index), time, conditions=given)
