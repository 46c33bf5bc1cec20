"""The conditions of the interval that is being stepped."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import torch
from torch import Tensor

from closure.errors import SetupError
from closure.loops import Surroundings, surrounded_by, surroundings
from closure.tensors import PerSample, State

# For each name, the axes along which it varies: none, "time", "space" or both.
Axes = Mapping[str, Sequence[str]]


class _Layout(NamedTuple):
    """Of the present tensors: the start of the interval, and then (batch, sample in time, 1, *space) for each name."""

    names: tuple[str, ...]
    spacing: float
    scalars: tuple[str, ...] = ()  # those that vary neither in time nor in space


def layout_of(axes: Axes, spacing: float) -> _Layout:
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
    return surrounded_by(Surroundings(layout_of(axes, spacing), (start, *tensors))) if axes else nullcontext()


def placeholders(axes: Axes, shape: Sequence[int]) -> AbstractContextManager[None]:
    """Makes uniform, steady conditions present, with which a model can be tried where no data is at hand."""
    zero = torch.zeros(1, 1, *[1] * len(shape), dtype=torch.float64)
    sizes = [shape if "space" in axes[name] else [1] * len(shape) for name in sorted(axes)]
    values = [zero.new_full([1, 1, 1, *size], 1 / (number + 3)) for number, size in enumerate(sizes)]
    layout = layout_of(dict(sorted(axes.items())), 1.0)
    return surrounded_by(Surroundings(layout, (zero, *values))) if axes else nullcontext()
