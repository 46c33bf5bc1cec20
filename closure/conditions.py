"""What a trajectory is given and a model does not predict: a viscosity, a profile, a forcing, a wall's value.

`Conditions` holds them for whole trajectories. While a model takes a step, those of that interval are present, and
`value` reads them. Solvers and gradient methods therefore need not know of them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from closure.errors import SetupError
from closure.loops import Body, Surrounded, Surroundings, Tensors, surrounded_by, surroundings
from closure.tensors import PerSample, State

# For each name, the axes along which it varies: none, "time", "space" or both.
Axes = Mapping[str, Sequence[str]]


class _Layout(NamedTuple):
    """Of the present tensors: the start of the interval, and then (batch, sample in time, 1, *space) for each name."""

    names: tuple[str, ...]
    spacing: float
    scalars: tuple[str, ...] = ()  # those that vary neither in time nor in space


def _layout(axes: Axes, spacing: float) -> _Layout:
    return _Layout(tuple(axes), spacing, tuple(name for name in axes if not axes[name]))


_ANY_NAME = _Layout((), 0.0)


def _present(name: str) -> tuple[Tensor, Tensor, _Layout]:
    layout, tensors = surroundings.get() or (_Layout((), 1.0), ())
    if layout is _ANY_NAME:
        return tensors[0], tensors[0][:, None], _Layout((name,), 1.0, (name,))
    if name not in layout.names:
        given = f"there are only {', '.join(layout.names)}" if layout.names else "none is given"
        raise SetupError(
            f"The model needs the condition {name}, and {given}. Name it in data.conditions, or pass it as conditions."
        )
    return tensors[0], tensors[1 + layout.names.index(name)], layout


def value(name: str, t: PerSample) -> Tensor:
    """The condition at the time t, shaped to broadcast against a state. A time series is interpolated by cubics."""
    start, samples, layout = _present(name)
    if samples.shape[1] == 1:
        return samples[:, 0].to(t.dtype)
    places = torch.arange(-1, samples.shape[1] - 1, dtype=t.dtype, device=t.device).view(-1, *[1] * (t.ndim - 1))
    return (_cubic_weight(((t - start) / layout.spacing)[:, None] - places) * samples).sum(1)


def _cubic_weight(x: Tensor) -> Tensor:
    """Lagrange's, for the four nearest samples. At a sample its slope is that of the piece which begins there."""
    d = torch.where(x >= 0, x, -x)
    outer = torch.where((x >= -2) & (x < 2), (3 - d) / 6, 0.0)
    return (1 - d) * (2 - d) * torch.where((x >= -1) & (x < 1), (1 + d) / 2, outer)


def scalar(name: str) -> Tensor:
    """A condition that must be one number for each trajectory."""
    _, samples, layout = _present(name)
    if name not in layout.scalars:
        raise SetupError(
            f"The condition {name} multiplies a stiff linear term, so it must be one number for each trajectory. Put a "
            "coefficient that varies in time or space in the explicit terms of a class of your own."
        )
    return samples[:, 0]


def is_series(name: str) -> bool:
    return _present(name)[1].shape[1] > 1


def start_time(like: State) -> PerSample:
    """Of the present interval, or 0 where there are no conditions."""
    zero, present = like.new_zeros(like.shape[0], *[1] * (like.ndim - 1)), surroundings.get()
    return zero + present.tensors[0].to(like.dtype) if present else zero


class At(Mapping[str, Tensor]):
    """The present conditions at one time, as an equation's `explicit` is given them."""

    def __init__(self, t: PerSample) -> None:
        self._t = t

    def __getitem__(self, name: str) -> Tensor:
        return value(name, self._t)

    def __contains__(self, name: object) -> bool:
        return name in tuple(self)

    def __iter__(self) -> Iterator[str]:
        return iter(present.layout.names if (present := surroundings.get()) else ())

    def __len__(self) -> int:
        return len(tuple(iter(self)))


def as_channels(names: Sequence[str], t: PerSample, like: State) -> list[State]:
    return [value(name, t).expand(like.shape[0], 1, *like.shape[2:]) for name in names]


def with_fields(change: Callable[[Tensor], Tensor]) -> AbstractContextManager[None]:
    """Changes those present conditions that vary in space, as for a state that is extended by ghost cells."""
    present = surroundings.get()
    return surrounded_by(
        present and present._replace(tensors=tuple(change(x) if x.shape[-1] > 1 else x for x in present.tensors))
    )


def on_grid(axes: int) -> AbstractContextManager[None]:
    """Makes the conditions of a state with no axis of space present for one that has so many."""
    present = surroundings.get()
    return surrounded_by(present and present._replace(tensors=tuple(x[..., *[None] * axes] for x in present.tensors)))


def ignored(stand_in: Tensor | None = None) -> AbstractContextManager[None]:
    """Any condition is then 0 or the `stand_in`, for a question about an equation's structure on one axis."""
    return surrounded_by(Surroundings(_ANY_NAME, (torch.zeros(1, 1, 1) if stand_in is None else stand_in,)))


def of_interval(
    given: Mapping[str, Tensor], axes: Axes, start: PerSample, spacing: float
) -> AbstractContextManager[None]:
    """Each is (batch, time, *space) less the axes that it lacks, from one sample before `start`."""
    tensors = [given[name] if "time" in along else given[name][:, None] for name, along in axes.items()]
    tensors = [x.view(*x.shape[:2], 1, *(x.shape[2:] or start.shape[2:])) for x in tensors]
    return surrounded_by(Surroundings(_layout(axes, spacing), (start, *tensors))) if axes else nullcontext()


def placeholders(axes: Axes, shape: Sequence[int]) -> AbstractContextManager[None]:
    """Makes uniform, steady conditions present, with which a model can be tried where no data is at hand."""
    zero = torch.zeros(1, 1, *[1] * len(shape), dtype=torch.float64)
    sizes = [shape if "space" in axes[name] else [1] * len(shape) for name in sorted(axes)]
    values = [zero.new_full([1, 1, 1, *size], 1 / (number + 3)) for number, size in enumerate(sizes)]
    return (
        surrounded_by(Surroundings(_layout(dict(sorted(axes.items())), 1.0), (zero, *values)))
        if axes
        else nullcontext()
    )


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

    def select(self, samples: Tensor | slice) -> "Conditions":
        return replace(self, rows=self._rows()[samples]) if self else self

    def repeat(self, count: int) -> "Conditions":
        """For `count` batches, one after the other."""
        return replace(self, rows=self._rows().repeat(count)) if self else self

    def mapped(self, change: Callable[[Tensor], Tensor]) -> "Conditions":
        return replace(self, arrays={name: change(array) for name, array in self.arrays.items()})

    def without_space(self) -> "Conditions":
        """For a state with no axis of space."""
        if varying := [name for name, along in self.axes.items() if "space" in along]:
            raise SetupError(f"The condition {varying[0]} varies in space, which a reduced model cannot be given.")
        return self.mapped(lambda array: array.flatten(2))

    def to(self, device: torch.device | str, dtype: torch.dtype) -> "Conditions":
        rows = None if self.rows is None else self.rows.to(device)
        return replace(self.mapped(lambda array: array.to(device, dtype)), origins=self.origins.to(device), rows=rows)

    def during(self, body: Body, inputs: Tensors, time: Tensor, dt: float) -> tuple[Body, Tensors]:
        """For a scan over intervals of `dt` from `time`, whose first input is the start of each."""
        if not self:
            return body, inputs
        starts = inputs[0]
        samples = self._samples(time, starts.shape[1], dt, starts.dtype)
        return Surrounded(body, _layout(self.axes, self.spacing), 1 + len(samples), in_inputs=True), (
            *inputs,
            starts,
            *samples,
        )

    def at(self, time: Tensor, like: State, dt: float = 0.0) -> AbstractContextManager[None]:
        """Makes the conditions present for one interval from `time`, or with no `dt` for that moment."""
        if not self:
            return nullcontext()
        start = time.to(like.dtype).reshape(-1, *[1] * (like.ndim - 1))
        samples = (x[:, 0] for x in self._samples(time, 1, dt, like.dtype))
        return surrounded_by(Surroundings(_layout(self.axes, self.spacing), (start, *samples)))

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
    offsets = torch.arange(-1, count + 2) if count else torch.zeros(1, dtype=torch.long)
    places = start[:, None, None] + (count * torch.arange(steps)[:, None] + offsets).to(start.device)
    inside = series[rows[:, None, None], places.clamp(0, length - 1)]
    # Beyond an end, the polynomial through the nearest samples goes on.
    weights = series.new_tensor({2: [2, -1], 3: [3, -3, 1]}.get(length, [4, -6, 4, -1]))
    ends = (series[:, : len(weights)][rows], series[:, -len(weights) :].flip(1)[rows])
    before, after = ((end.movedim(1, -1) @ weights)[:, None, None] for end in ends)
    places = places.view(*places.shape, *[1] * (series.ndim - 2))
    return torch.where(places < 0, before, torch.where(places >= length, after, inside))


NONE = Conditions()


def from_arrays(
    given: Mapping[str, Any], axes: Axes, origins: Tensor, spacing: float, shape: Sequence[int]
) -> Conditions:
    """From arrays as users have them: with only the `axes` along which each varies, after any for the trajectory."""
    if unknown := [name for name in given if name not in axes]:
        raise SetupError(f"The model has no condition {unknown[0]}. Its conditions are: {', '.join(axes) or 'none'}.")
    arrays = {}
    for name, along in axes.items():
        space = tuple(shape) if "space" in along else ()
        expected = ", ".join(["batch", *["time"] * ("time" in along), *map(str, space)])
        if name not in given:
            raise SetupError(f"The model needs the condition {name}, as ({expected}). Give it in conditions.")
        array = torch.as_tensor(given[name], dtype=torch.float64).cpu()
        rank, whole = ("time" in along) + len(space), array.ndim == 3 + len(shape)
        batched = array if whole or array.ndim != rank else array[None]
        length = batched.shape[1] if "time" in along and batched.ndim > 1 else 1
        full = (length, 1, *(space or [1] * len(shape)))
        short = (*[length] * ("time" in along), *space)
        if batched.shape[1:] != (full if whole else short) or not batched.ndim or len(batched) not in (1, len(origins)):
            raise SetupError(
                f"The condition {name} must have the shape ({expected}), for a batch of {len(origins)}, "
                f"not {tuple(array.shape)}."
            )
        if not array.isfinite().all() or ("time" in along and length < 2):
            raise SetupError(f"The condition {name} must be finite, and a time series needs two values or more.")
        arrays[name] = batched.reshape(-1, *full).expand(len(origins), *full)
    return Conditions(arrays, origins.cpu().double(), spacing)
