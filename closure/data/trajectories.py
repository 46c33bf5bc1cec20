"""Evenly spaced snapshots: a dataset and a batch alike."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import torch
from torch import Tensor

from closure.conditions import Conditions
from closure.data.storage import allocate, converted
from closure.errors import SetupError
from closure.tensors import Snapshots, State, weighted_sum


@dataclass(frozen=True)
class Trajectories:
    """Snapshots (trajectory, time, channel, *space), `dt` apart from `start_times`, with any time `derivatives`."""

    snapshots: Snapshots
    dt: float
    start_times: Tensor
    derivatives: Snapshots | None = None
    compression: Tensor | None = None  # the vector that made s from the fine field; pieces of the data do not keep it
    conditions: Conditions = field(default_factory=Conditions)

    @staticmethod
    def joined(parts: Iterable[Trajectories], count: int) -> Trajectories:
        """Of datasets with the same times and conditions, and `count` trajectories in all. One at a time is held."""
        arrays, small, first = dict[str, Tensor](), [], 0
        for part in parts:
            for name in ("snapshots", "derivatives"):
                if (array := getattr(part, name)) is not None:
                    if name not in arrays:
                        shape = (count, *array.shape[1:])
                        arrays[name] = allocate(shape, array.dtype) if array.is_cpu else array.new_empty(shape)
                    arrays[name][first : first + len(part)] = array
            small.append((part.start_times, part.conditions))
            first += len(part)
        conditions = Conditions.joined([given for _, given in small])
        start_times = torch.cat([times for times, _ in small])
        return Trajectories(arrays["snapshots"], part.dt, start_times, arrays.get("derivatives"), None, conditions)

    def __len__(self) -> int:
        return len(self.snapshots)

    @property
    def length(self) -> int:
        return self.snapshots.shape[1]

    def to(self, device: torch.device | str, dtype: torch.dtype) -> Trajectories:
        derivatives = None if self.derivatives is None else converted(self.derivatives, device, dtype)
        snapshots, conditions = converted(self.snapshots, device, dtype), self.conditions.to(device, dtype)
        return Trajectories(snapshots, self.dt, self.start_times.to(device), derivatives, conditions=conditions)

    def head(self, trajectories: int | None = None, snapshots: int | None = None, every: int = 1) -> Trajectories:
        """The first trajectories, each with the first `snapshots` of every so-manyth snapshot."""
        index = (slice(trajectories), slice(None, snapshots and snapshots * every, every))
        derivatives = None if self.derivatives is None else self.derivatives[index]
        start_times, conditions = self.start_times[:trajectories], self.conditions.select(slice(trajectories))
        return Trajectories(self.snapshots[index], self.dt * every, start_times, derivatives, conditions=conditions)

    def take(self, trajectories: Tensor, starts: Tensor, length: int) -> Trajectories:
        """Window i is `length` snapshots of trajectories[i] from snapshot starts[i]."""
        trajectories, starts = (x.to(self.snapshots.device, non_blocking=True) for x in (trajectories, starts))
        index = (trajectories[:, None], starts[:, None] + torch.arange(length, device=starts.device))
        start_times = self.start_times[trajectories] + starts.to(self.start_times.dtype) * self.dt
        derivatives = None if self.derivatives is None else self.derivatives[index]
        conditions = self.conditions.select(trajectories)
        return Trajectories(self.snapshots[index], self.dt, start_times, derivatives, conditions=conditions)

    def window_starts(self, length: int, stride: int) -> tuple[Tensor, Tensor]:
        """The arguments of `take` for a window every `stride` snapshots, trajectory by trajectory."""
        if length > self.length:
            raise SetupError(f"A window of {length} snapshots is longer than the data, which has {self.length}.")
        starts = torch.arange(0, self.length - length + 1, stride)
        return torch.arange(len(self)).repeat_interleave(len(starts)), starts.repeat(len(self))

    def windows(self, length: int, stride: int) -> Trajectories:
        return self.take(*self.window_starts(length, stride), length)

    def without_derivatives(self) -> Trajectories:
        return replace(self, derivatives=None)

    def with_mirror_images(self, symmetries: Sequence[Callable[[State], State]] = ()) -> Trajectories:
        """These trajectories, and then their images under each symmetry, which by default is -u(-x)."""
        if not symmetries and self.snapshots.ndim != 4:
            raise SetupError("Mirror images need one axis of space, or a list of the equation's symmetries.")
        if any(self.conditions.axes.values()):
            raise SetupError(
                "Conditions that vary in time or space have no known mirror image. Set training.mirror=false."
            )

        def image(symmetry: Callable[[State], State], row: int) -> Trajectories:
            arrays = self.snapshots, self.derivatives
            snapshots, derivatives = (None if u is None else symmetry(u[row])[None] for u in arrays)
            assert snapshots is not None
            rows = slice(row, row + 1)
            return Trajectories(
                snapshots, self.dt, self.start_times[rows], derivatives, None, self.conditions.select(rows)
            )

        maps = symmetries or [lambda u: -u.flip(-1)]
        images = (image(symmetry, row) for symmetry in maps for row in range(len(self)))
        return Trajectories.joined(chain([self], images), len(self) * (1 + len(maps)))

    def with_finite_differences(self) -> Trajectories:
        """Fourth-order central differences (thesis 5.6) as derivatives. Two snapshots at each end are lost."""
        if self.length < 5:
            raise SetupError(f"Finite differences need 5 snapshots, but the data has {self.length}.")
        shifted = [self.snapshots[:, shift : self.length - 4 + shift] for shift in range(5)]
        derivatives = weighted_sum((1, -8, 0, 8, -1), shifted) / (12 * self.dt)
        return Trajectories(shifted[2], self.dt, self.start_times + 2 * self.dt, derivatives, None, self.conditions)
