"""The conditions of whole trajectories, and the samples that each interval needs of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from closure.conditions.present import layout_of
from closure.errors import SetupError
from closure.loops import Body, Surrounded, Surroundings, Tensors, surrounded_by
from closure.tensors import State, weighted_sum


@dataclass(frozen=True, eq=False)
class Conditions(Mapping[str, Tensor]):
    """Each array is (trajectory, time, 1, *space), with a length of 1 along an axis on which it does not vary.

    Time series begin at each trajectory's entry of `origins`, and are `spacing` apart. `rows` gives the trajectory of
    each sample of a batch, so that windows share the arrays of their dataset.
    """

    arrays: Mapping[str, Tensor] = field(default_factory=dict)
    origins: Tensor = field(default_factory=lambda: torch.zeros(0, dtype=torch.float64))
    spacing: float = 1.0
    rows: Tensor | None = None

    @staticmethod
    def joined(parts: Sequence[Conditions]) -> Conditions:
        """Of the trajectories of each, one after the other."""
        if not parts[0]:
            return parts[0]
        arrays = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
        return Conditions(arrays, torch.cat([part.origins[part._rows()] for part in parts]), parts[0].spacing)

    def __getitem__(self, name: str) -> Tensor:
        return self.arrays[name] if self.rows is None else self.arrays[name][self.rows]

    def __iter__(self) -> Iterator[str]:
        return iter(self.arrays)

    def __len__(self) -> int:
        return len(self.arrays)

    @property
    def axes(self) -> dict[str, list[str]]:
        lengths = {name: {"time": x.shape[1], "space": x.shape[2:].numel()} for name, x in self.arrays.items()}
        return {name: [axis for axis, length in found.items() if length > 1] for name, found in lengths.items()}

    @property
    def has_series(self) -> bool:
        return any(array.shape[1] > 1 for array in self.arrays.values())

    def _rows(self) -> Tensor:
        return torch.arange(len(self.origins), device=self.origins.device) if self.rows is None else self.rows

    def select(self, samples: Tensor | slice) -> Conditions:
        return replace(self, rows=self._rows()[samples]) if self else self

    def repeat(self, count: int) -> Conditions:
        """For `count` batches, one after the other."""
        return replace(self, rows=self._rows().repeat(count)) if self else self

    def mapped(self, change: Callable[[Tensor], Tensor]) -> Conditions:
        return replace(self, arrays={name: change(array) for name, array in self.arrays.items()})

    def without_space(self) -> Conditions:
        """For a state with no axis of space."""
        if varying := [name for name, along in self.axes.items() if "space" in along]:
            raise SetupError(f"The condition {varying[0]} varies in space, which a reduced model cannot be given.")
        return self.mapped(lambda array: array.flatten(2))

    def to(self, device: torch.device | str, dtype: torch.dtype) -> Conditions:
        rows = None if self.rows is None else self.rows.to(device)
        return replace(self.mapped(lambda array: array.to(device, dtype)), origins=self.origins.to(device), rows=rows)

    def during(self, body: Body, inputs: Tensors, time: Tensor, dt: float) -> tuple[Body, Tensors]:
        """For a scan over intervals of `dt` from `time`, whose first input is the start of each."""
        if not self:
            return body, inputs
        starts = inputs[0]
        present = starts, *self._samples(time, starts.shape[1], dt, starts.dtype)
        return Surrounded(body, layout_of(self.axes, self.spacing), len(present), in_inputs=True), inputs + present

    def at(self, time: Tensor, like: State, dt: float = 0.0) -> AbstractContextManager[None]:
        """Makes the conditions present for one interval from `time`, or with no `dt` for that moment."""
        if not self:
            return nullcontext()
        start = time.to(like.dtype).reshape(-1, *[1] * (like.ndim - 1))
        samples = (x[:, 0] for x in self._samples(time, 1, dt, like.dtype))
        return surrounded_by(Surroundings(layout_of(self.axes, self.spacing), (start, *samples)))

    def _samples(self, time: Tensor, steps: int, dt: float, dtype: torch.dtype) -> Tensors:
        """For each name, what each of `steps` intervals needs, as (batch, step, sample in time, 1, *space)."""
        rows, found = self._rows(), []
        if len(rows) != len(time):
            raise SetupError(f"There are conditions for {len(rows)} trajectories, and {len(time)} states.")
        for name, array in self.arrays.items():
            if array.shape[1] == 1:
                found.append(array[rows, None].to(dtype).expand(-1, steps, *array.shape[1:]))
            else:
                first = (time.flatten() - self.origins[rows]) / self.spacing
                found.append(_windows(name, array, rows, first, steps, dt / self.spacing).to(dtype))
        return tuple(found)


def _windows(name: str, series: Tensor, rows: Tensor, first: Tensor, steps: int, per_step: float) -> Tensor:
    """The samples in each interval, and one on either side. `first` and `per_step` count samples."""
    length, count, start = series.shape[1], round(per_step), first.round().long()
    if not (series.is_cuda and torch.cuda.is_current_stream_capturing()):
        if abs(per_step - count) > 1e-6 or (first - start).abs().max() > 1e-2:
            raise SetupError(f"The snapshots do not fall on the times at which the condition {name} is given.")
        if start.min() < 0 or start.max() + steps * count >= length:
            raise SetupError(
                f"The condition {name} has values at the times numbered 0 to {length - 1}, and this forecast needs "
                f"{int(start.min())} to {int(start.max()) + steps * count}. Give a longer series, fewer steps, or the "
                "time of the last given snapshot."
            )
    offsets = torch.arange(*(-1, count + 2) if count else (0, 1), device=start.device)
    places = start[:, None, None] + count * torch.arange(steps, device=start.device)[:, None] + offsets
    inside = series[rows[:, None, None], places.clamp(0, length - 1)]
    # Beyond an end, the polynomial through the nearest samples goes on.
    weights = {2: [2, -1], 3: [3, -3, 1]}.get(length, [4, -6, 4, -1])
    before = weighted_sum(weights, (series[rows, index] for index in range(length)))[:, None, None]
    after = weighted_sum(weights, (series[rows, -1 - index] for index in range(length)))[:, None, None]
    places = places.view(*places.shape, *[1] * (series.ndim - 2))
    return torch.where(places < 0, before, torch.where(places >= length, after, inside))


NONE = Conditions()
