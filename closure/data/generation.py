"""Fine simulations, filtered to the coarse grid."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor

from closure.conditions import NONE, Conditions
from closure.data.filters import resampled, shifted
from closure.data.initial_conditions import InitialCondition, draw_state
from closure.data.samplers import Sampler, draw_conditions
from closure.data.storage import allocate
from closure.data.subgrid import mirror_factor
from closure.data.trajectories import Trajectories
from closure.errors import SetupError
from closure.models import ContinuousModel
from closure.rollout import rollout
from closure.tensors import per_sample

# Fine states are filtered in pieces of about this many numbers.
PIECE_SIZE = 2**20
# The numbers of the fine states that advance together. Plain PyTorch on a CPU is fastest if they stay in cache.
CHUNK_SIZE = {False: 2**22, True: 2**18}


@dataclass(frozen=True)
class Simulation:
    """`observe` maps fine states, and their derivatives, to coarse ones, so it must be linear.

    The first `spin_up` snapshots are dropped. Each fine run gives one trajectory for each of `shifts`: it is moved by
    that many fine cells before it is observed, which is as good a solution if the equation is the same everywhere.
    `conditions` has a sampler for each name. Those that vary in space are observed like the state.

    `early` is a cheaper model of the equation on a coarser grid, with the snapshots for which it runs before time 0.
    """

    model: ContinuousModel
    initial_condition: InitialCondition
    observe: Callable[[Tensor], Tensor]
    spin_up: int = 0
    dtype: torch.dtype = torch.float64
    shifts: tuple[int, ...] = (0,)
    conditions: Mapping[str, Sampler] = field(default_factory=dict)
    early: tuple[ContinuousModel, int] | None = None
    device: str = "cpu"

    def __post_init__(self) -> None:
        if any(self.shifts):
            self.model.equation.grid.require_space("A shift", "Leave out the shifts.")

    @property
    def chunk_size(self) -> int:
        """How many runs advance together."""
        equation = self.model.equation
        numbers = equation.channels * math.prod(equation.grid.shape)
        return max(1, CHUNK_SIZE[self.device == "cpu" and equation.grid.ndim > 1] // numbers)

    def _views(self, u: Tensor) -> Tensor:
        return torch.stack([self.observe(shifted(u, shift)) for shift in self.shifts], 1).flatten(0, 1)

    def draw_conditions(self, seed: Sequence[int], rows: range, snapshots: int) -> Conditions:
        """On the fine grid, for the spin-up too."""
        everyone, total = [(seed, index) for index in rows], self.spin_up + snapshots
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

    def run(
        self,
        seed: Sequence[int],
        trajectories: int,
        snapshots: int,
        derivatives: bool = True,
        on_progress: Callable[[float], None] = lambda fraction: None,
        kept: Callable[[range, Callable[[], Trajectories]], Trajectories] = lambda _, make: make(),
    ) -> Trajectories:
        """Trajectory i depends on `seed` and i alone, so a larger dataset begins with a smaller one.

        Many are made a chunk at a time. `kept(rows, make)` gives each chunk, and may store it.
        """
        if trajectories <= (size := self.chunk_size):
            return self._chunk(seed, range(trajectories), snapshots, derivatives, on_progress)

        def chunk(rows: range) -> Trajectories:
            def report(fraction: float) -> None:
                on_progress((rows.start + fraction * len(rows)) / trajectories)

            return kept(rows, partial(self._chunk, seed, rows, snapshots, derivatives, report))

        chunks = (chunk(range(trajectories)[first : first + size]) for first in range(0, trajectories, size))
        return Trajectories.joined(chunks, trajectories * len(self.shifts))

    @torch.no_grad()
    def starts(self, seed: Sequence[int], rows: Sequence[int], given: Conditions = NONE) -> Tensor:
        """The fine states at time 0."""
        model, steps = self.early or (self.model, 0)
        draws = [
            draw_state(self.initial_condition, model.equation, seed, row, given.select(slice(index, index + 1)))
            for index, row in enumerate(rows)
        ]
        u = torch.from_numpy(np.stack(draws)).to(self.device, self.dtype)
        if not steps:
            return u
        model.to(self.device)
        for first in range(-steps, 0, piece_length := max(1, PIECE_SIZE // u.numel())):
            time = torch.full((len(u),), first * model.dt, dtype=torch.float64, device=u.device)
            u = rollout(model, u[:, None], min(piece_length, -first), time)[:, -1]
        if not u.isfinite().all():
            raise SetupError("The early spin-up blew up. Shorten data.solver.step, or set data.early_spin_up=0.")
        return self.model.equation.constrained(resampled(u, self.model.equation.grid.shape))

    @torch.no_grad()
    def _chunk(
        self, seed: Sequence[int], rows: range, snapshots: int, derivatives: bool, on_progress: Callable[[float], None]
    ) -> Trajectories:
        equation, dt = self.model.to(self.device).equation, self.model.dt
        drawn = self.draw_conditions(seed, rows, snapshots)
        piece, given = self.starts(seed, rows, drawn)[:, None], drawn.to(self.device, torch.float64)
        count, *coarse_shape = self._views(piece[:, 0]).shape
        stored = allocate((1 + derivatives, count, snapshots, *coarse_shape), self.dtype)
        index, total, piece_length = 0, self.spin_up + snapshots, max(1, PIECE_SIZE // piece.numel())
        while True:
            for u in piece.unbind(1):
                time = torch.full((len(rows),), index * dt, dtype=torch.float64, device=u.device)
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
                return Trajectories(stored[0], dt, start_times, labels, conditions=self.observed_conditions(drawn))
            piece = rollout(self.model, piece[:, -1:], min(piece_length, total - index), time, conditions=given)
