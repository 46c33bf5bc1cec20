"""Evenly spaced snapshots: a dataset and a batch alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from closure.conditions import Conditions
from closure.errors import SetupError
from closure.tensors import Snapshots, weighted_sum


@dataclass(frozen=True)
class Trajectories:
    snapshots: Snapshots
    dt: float
    start_times: Tensor
    derivatives: Snapshots | None = None
    compression: Tensor | None = None  # the vector that made s from the fine field; pieces of the data do not keep it
    conditions: Conditions = field(default_factory=Conditions)

    @staticmethod
    def joined(parts: Sequence["Trajectories"]) -> "Trajectories":
        """Of whole datasets with the same times and conditions, one after the other."""
        first, start_times = parts[0], torch.cat([part.start_times for part in parts])
        derivatives = [part.derivatives for part in parts if part.derivatives is not None]
        arrays = {name: torch.cat([part.conditions[name] for part in parts]) for name in first.conditions}
        snapshots, conditions = torch.cat([part.snapshots for part in parts]), Conditions(arrays, start_times, first.dt)
        return Trajectories(
            snapshots, first.dt, start_times, torch.cat(derivatives) if derivatives else None, None, conditions
        )

    def __len__(self) -> int:
        return len(self.snapshots)

    @property
    def length(self) -> int:
        return self.snapshots.shape[1]

    def to(self, device: torch.device | str, dtype: torch.dtype) -> "Trajectories":
        derivatives = None if self.derivatives is None else self.derivatives.to(device, dtype)
        snapshots, conditions = self.snapshots.to(device, dtype), self.conditions.to(device, dtype)
        return Trajectories(snapshots, self.dt, self.start_times.to(device), derivatives, conditions=conditions)

    def head(self, trajectories: int | None = None, snapshots: int | None = None, every: int = 1) -> "Trajectories":
        """The first trajectories, each with the first `snapshots` of every so-manyth snapshot."""
        index = (slice(trajectories), slice(None, snapshots and snapshots * every, every))
        derivatives = None if self.derivatives is None else self.derivatives[index]
        start_times, conditions = self.start_times[:trajectories], self.conditions.select(slice(trajectories))
        return Trajectories(self.snapshots[index], self.dt * every, start_times, derivatives, conditions=conditions)

    def take(self, trajectories: Tensor, starts: Tensor, length: int) -> "Trajectories":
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

    def windows(self, length: int, stride: int) -> "Trajectories":
        return self.take(*self.window_starts(length, stride), length)

    def without_derivatives(self) -> "Trajectories":
        return replace(self, derivatives=None)

    def with_mirror_images(self) -> "Trajectories":
        """These trajectories and then -u(-x) of each, which solves an equation such as Burgers' if u does."""
        if self.snapshots.ndim == 3:
            raise SetupError("Mirror images need an axis of space, and this data has none.")
        if any(self.conditions.axes.values()):
            raise SetupError(
                "Conditions that vary in time or space have no known mirror image. Set training.mirror=false."
            )
        snapshots, derivatives = (
            None if u is None else torch.cat([u, -u.flip(-1)]) for u in (self.snapshots, self.derivatives)
        )
        assert snapshots is not None
        return Trajectories(
            snapshots, self.dt, self.start_times.repeat(2), derivatives, None, self.conditions.repeat(2)
        )

    def with_finite_differences(self) -> "Trajectories":
        """Fourth-order central differences (thesis 5.6) as derivatives. Two snapshots at each end are lost."""
        if self.length < 5:
            raise SetupError(f"Finite differences need 5 snapshots, but the data has {self.length}.")
        shifted = [self.snapshots[:, shift : self.length - 4 + shift] for shift in range(5)]
        derivatives = weighted_sum((1, -8, 0, 8, -1), shifted) / (12 * self.dt)
        return Trajectories(shifted[2], self.dt, self.start_times + 2 * self.dt, derivatives, None, self.conditions)
