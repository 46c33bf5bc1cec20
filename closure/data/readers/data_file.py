"""A user's file as trajectories on a periodic grid."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from closure.data.readers import ends, variables
from closure.data.readers.axes import fits, given_axes, inferred_axes
from closure.data.readers.coordinates import Spacing, coordinate_rows, even_spacing, require_one_step
from closure.data.readers.formats import Contents, opened
from closure.data.readers.variables import NAMES, SPACE, printable, short_name
from closure.data.trajectories import Trajectories
from closure.errors import SetupError, require_choice, require_count

MOST_IN_FIELD, MOST_IN_SNAPSHOT, MOST_KEPT = 2**35, 2**22, 2**28  # numbers
BLOCK_SIZE = 2**21  # numbers read at once
SAMPLES = 16
NEGLIGIBLE_IMAGINARY_PART = 1e-5
IGNORE_TIMES, IGNORE_POINTS = "data.t=false data.dt=STEP", "data.x=false pde.domain_extent=LENGTH"


@dataclass(frozen=True)
class Reading:
    """What a file leaves open; None means that it is inferred. docs/own-data.md describes each setting."""

    variable: str | Sequence[str] | None = None
    derivative: str | Sequence[str] | bool | None = None
    axes: Sequence[str] | None = None
    t: str | bool | None = None
    x: str | Sequence[str] | bool | None = None
    trajectories: Sequence[int] | None = None
    times: Sequence[int] | None = None
    endpoint: bool | None = None
    periodic: bool | None = None
    imaginary: str | None = None

    def __post_init__(self) -> None:
        require_choice("endpoint", self.endpoint, None, True, False)
        require_choice("periodic", self.periodic, None, True)
        require_choice("imaginary", self.imaginary, None, "drop", "channel")


class DataFile:
    """The field of an open file. `dt` and `domain_extent` are None where the file does not give them.

    `channels` is the number of fields that an equation expects, which tells a channel axis from one of trajectories.
    """

    def __init__(self, contents: Contents, reading: Reading, channels: int | None = None) -> None:
        self.contents, self.reading = contents, reading
        self.names = variables.fields(contents, reading.variable, [reading.t, reading.x, reading.derivative])
        self.derivative_names = variables.derivatives(contents, reading.derivative, self.names)
        self.coordinate_names = variables.coordinates(contents, self.names, reading.t, reading.x)
        self.field = contents.variables[self.names[0]]
        if not self.field.size:
            raise SetupError(f"{variables.listing(contents, self.names)} is empty. Choose another with data.variable.")
        _require_size("The field", self.field.size, MOST_IN_FIELD, "Split the file.")
        self._rows = {role: coordinate_rows(x, contents.variables[x]) for role, x in self.coordinate_names.items()}
        parts = len(self.names) * (2 if reading.imaginary == "channel" else 1)
        if reading.axes is None:
            lengths = {role: rows.shape[1] for role, rows in self._rows.items()}
            self.axes = inferred_axes(self.names[0], self.field, lengths, channels and channels // parts)
        else:
            self.axes = given_axes(self.names[0], self.field, reading.axes)
        self.space = [role for role in SPACE if role in self.axes]
        self.channels = parts * self._length("channel")
        self.shape = tuple(map(self._length, self.space))
        _require_size("One snapshot", self.channels * math.prod(self.shape), MOST_IN_SNAPSHOT, "Coarsen it first.")
        self.trajectories = _selection("data.trajectories", reading.trajectories, self._length("trajectory"), 1)
        self.times = _selection("data.times", reading.times, self._length("time"), 2)
        self._time = self._spacing("time")
        if self._time and self._time.step < 0:
            raise SetupError(f"The times run backwards. Reverse the data or, if only they do, set {IGNORE_TIMES}.")
        self.dt = self._time.length(1) if self._time else None
        self._spacings = [self._spacing(role) for role in self.space]
        self._epsilon, self._peak = 0.0, 0.0
        self.repeated = self._examine_ends()
        self.shape = tuple(points - repeated for points, repeated in zip(self.shape, self.repeated, strict=True))
        extents = [spacing.length(n) for spacing, n in zip(self._spacings, self.shape, strict=True) if spacing]
        self.domain_extent = tuple(extents) if len(extents) == len(self.shape) else None
        self.first_point = [self._first_point(role) for role in self.space]

    def load(
        self,
        trajectories: range,
        times: range,
        dt: float,
        observe: Callable[[Tensor], Tensor] = lambda u: u,
        dtype: torch.dtype = torch.float64,
        on_progress: Callable[[float], None] = lambda fraction: None,
    ) -> Trajectories:
        """That part of the file, filtered by `observe` block by block, so that only the result must fit in memory."""
        sources = [names for names in (self.names, self.derivative_names) if names]
        snapshot = observe(torch.zeros(1, self.channels, *self.shape, dtype=torch.float64)).shape[1:]
        require_fits(len(trajectories) * len(times) * snapshot.numel())
        stored = torch.empty(len(sources), len(trajectories), len(times), *snapshot, dtype=dtype)
        blocks = self._blocks(trajectories, times)
        for number, (rows, columns) in enumerate(blocks, 1):
            for target, names in zip(stored, sources, strict=True):
                block = self._read(names, trajectories[rows], times[columns])
                target[rows, columns] = observe(block.flatten(0, 1)).unflatten(0, block.shape[:2])
            on_progress(number / len(blocks))
        start_times = self._start_times(trajectories, times[0], dt)
        return Trajectories(stored[0], dt, start_times, stored[1] if self.derivative_names else None)

    def value_range(self) -> tuple[float, float]:
        """Reads every selected value, and so finds any that cannot be used."""
        low, high = math.inf, -math.inf
        for rows, columns in self._blocks(self.trajectories, self.times):
            if self.derivative_names:
                self._read(self.derivative_names, self.trajectories[rows], self.times[columns])
            block = self._read(self.names, self.trajectories[rows], self.times[columns])
            low, high = min(low, float(block.min())), max(high, float(block.max()))
        return low, high

    def pairs(self, dt: float) -> Trajectories:
        """Some pairs of consecutive snapshots from all over the file."""
        places = self._sample_places()
        snapshots = [self._read(self.names, range(row, row + 1), range(time, time + 2)) for row, time in places]
        start_times = [self._start_times(range(row, row + 1), time, dt) for row, time in places]
        return Trajectories(torch.cat(snapshots), dt, torch.cat(start_times))

    def time_span(self, dt: float) -> tuple[float, float]:
        """The first and the last time of any selected trajectory."""
        starts = self._start_times(self.trajectories, self.times.start, dt)
        return float(starts.min()), float(starts.max()) + (len(self.times) - 1) * dt

    def _length(self, role: str) -> int:
        return self.field.shape[self.axes[role]] if role in self.axes else 1

    def _first_point(self, role: str) -> float | None:
        """The least coordinate of the first selected trajectory, if the file has coordinates."""
        rows = self._rows.get(role)
        return None if rows is None else float(rows[self.trajectories.start if len(rows) > 1 else 0].min())

    def _spacing(self, role: str) -> Spacing | None:
        is_time, selected = role == "time", slice(self.trajectories.start, self.trajectories.stop)
        what, remedy = ("times", IGNORE_TIMES) if is_time else (f"points of {role}", IGNORE_POINTS)
        if role in self._rows:
            rows = self._rows[role]
            if not fits(role, self._length(role), rows.shape[1]) or len(rows) not in (1, self._length("trajectory")):
                raise SetupError(
                    f"{variables.listing(self.contents, [self.coordinate_names[role]])} does not fit the "
                    f"{self._length(role)} {what} of the field. Check data.axes, or ignore it with {remedy}."
                )
            points = self.times if is_time else range(self._length(role))
            rows = rows[selected if len(rows) > 1 else slice(1), points.start : points.stop]
            return even_spacing(rows, what, (selected.start, points.start), remedy, "data.times" * is_time)
        steps = None if (self.reading.t if is_time else self.reading.x) is False else self._stated_steps(role)
        if steps is None:
            return None
        steps = steps[selected] if len(steps) > 1 else steps
        require_one_step(steps, 0.0, what, selected.start, remedy)
        return Spacing(float(steps[0]), float(np.finfo(np.result_type(steps, np.float32)).eps), np.zeros(1))

    def _stated_steps(self, role: str) -> NDArray[Any] | None:
        """A variable or attribute such as dt, for a file without coordinates."""
        contents, name = self.contents, "dt" if role == "time" else f"d{role}"
        arrays = [key for key, x in contents.variables.items() if x.size in (1, self._length("trajectory"))]
        found = variables.nearest([x for x in (*arrays, *contents.attributes) if short_name(x) == name], self.names[0])
        if len(found) != 1:
            return None
        steps = np.ravel(contents.variables[found[0]].whole() if found[0] in arrays else contents.attributes[found[0]])
        if not (np.isfinite(steps) & (steps.real > 0)).all():
            return None
        self.coordinate_names[role] = found[0]
        return steps.real

    def _start_times(self, trajectories: range, time: int, dt: float) -> Tensor:
        starts = np.broadcast_to(self._time.starts if self._time else 0.0, len(self.trajectories))
        first = trajectories.start - self.trajectories.start
        skipped = time - self.times.start if "time" in self._rows else time
        return torch.from_numpy(starts[first : first + len(trajectories)] + skipped * dt)

    def _sample_places(self) -> list[tuple[int, int]]:
        count = max(1, min(SAMPLES, BLOCK_SIZE // (self.channels * math.prod(self.shape))))
        shares = [(index + 0.5) / count for index in range(count)]
        rows, times = self.trajectories, self.times[:-1]
        return [(rows[int(share * len(rows))], times[int(share * len(times))]) for share in shares]

    def _examine_ends(self) -> list[bool]:
        """Whether each axis of space repeats its first point."""
        sample = torch.cat([self._read(self.names, range(i, i + 1), range(j, j + 1)) for i, j in self._sample_places()])
        repeats = []
        for axis, role in enumerate(self.space, 3):
            lines = sample.movedim(axis, -1).flatten(0, -2).numpy()
            endpoint = self.reading.endpoint
            repeats.append(ends.repeats_first_point(lines, self._epsilon) if endpoint is None else endpoint)
            if repeats[-1] is None and (spacing := self._spacings[axis - 3]):
                repeats[-1] = ends.repeats_by_period(*(spacing.length(lines.shape[1] - n) for n in (0, 1)))
            if repeats[-1] is None:
                raise SetupError(
                    f"The first and last points of {role} hold equal values, but the field is flat or symmetric "
                    "there. Set data.endpoint=true if the last point is the first again, or data.endpoint=false."
                )
            if not (self.reading.periodic or ends.joins_up(lines)):
                raise SetupError(
                    f"The field jumps between the two ends of {role}, so it is not periodic, or its axes are not "
                    f"({', '.join(self.axes)}). Name them with data.axes, or join the ends with data.periodic=true."
                )
        return [bool(repeat) for repeat in repeats]

    def _blocks(self, trajectories: range, times: range) -> list[tuple[slice, slice]]:
        """Each block is as long as possible in whichever of the two axes is contiguous on disk."""
        lengths = [len(trajectories), len(times)]
        inner = int((self.axes["time"] > self.axes.get("trajectory", -1)) != self.field.column_major)
        snapshots = max(1, BLOCK_SIZE // (self.channels * math.prod(self.shape)))
        steps = [max(1, snapshots // lengths[inner])] * 2
        steps[inner] = snapshots
        rows, columns = ([slice(i, i + k) for i in range(0, n, k)] for n, k in zip(lengths, steps, strict=True))
        return list(product(rows, columns))

    def _read(self, names: list[str], trajectories: range, times: range) -> Tensor:
        wanted = {"trajectory": trajectories, "time": times}
        index = [slice(None)] * len(self.field.shape)
        for role in wanted.keys() & self.axes.keys():
            index[self.axes[role]] = slice(wanted[role].start, wanted[role].stop)
        order = [self.axes[role] for role in NAMES if role in self.axes]
        shape = (len(trajectories), len(times), self._length("channel"), *map(self._length, self.space))
        parts = []
        for name in names:
            values = np.moveaxis(self.contents.variables[name].read(tuple(index)), order, range(len(order)))
            parts += self._real_parts(name, values.reshape(shape), trajectories, times)
        block = torch.from_numpy(np.concatenate(parts, 2, out=np.empty((*shape[:2], self.channels, *shape[3:]))))
        falling = [axis for axis, spacing in enumerate(self._spacings, 3) if spacing and spacing.step < 0]
        return (block.flip(falling) if falling else block)[:, :, :, *map(slice, self.shape)]

    def _real_parts(self, name: str, values: NDArray[Any], trajectories: range, times: range) -> list[NDArray[Any]]:
        if not (finite := np.isfinite(values)).all():
            row, column = np.unravel_index(finite.argmin(), finite.shape)[:2]
            raise SetupError(
                f"{printable(name)} has a NaN, infinite or missing value in trajectory {trajectories[row]}, snapshot "
                f"{times[column]}, counted from 0. Leave it out with 'data.times=[FIRST,STOP]' or "
                "'data.trajectories=[FIRST,STOP]'."
            )
        self._epsilon = max(self._epsilon, float(np.finfo(np.result_type(values, np.float32)).eps))
        if self.reading.imaginary == "channel":
            return [values.real, values.imag]
        if np.iscomplexobj(values) and self.reading.imaginary is None:
            self._peak = max(self._peak, np.abs(values).max())
            if (imaginary := np.abs(values.imag).max()) > NEGLIGIBLE_IMAGINARY_PART * self._peak:
                raise SetupError(
                    f"{printable(name)} is complex, with an imaginary part of up to {imaginary:.2g}. Make that a "
                    "second field with data.imaginary=channel, or leave it out with data.imaginary=drop."
                )
        return [values.real]


@contextmanager
def data_file(path: str | Path, reading: Reading | None = None, channels: int | None = None) -> Iterator[DataFile]:
    with opened(Path(path).expanduser()) as contents:
        yield DataFile(contents, reading or Reading(), channels)


def require_fits(numbers: int) -> None:
    remedy = "Lower pde.cells, or read a part with 'data.trajectories=[FIRST,STOP]' or 'data.times=[FIRST,STOP]'."
    _require_size("On the coarse grid the data", numbers, MOST_KEPT, remedy)


def _require_size(what: str, numbers: int, limit: int, remedy: str) -> None:
    if numbers > limit:
        raise SetupError(f"{what} has {numbers:,} numbers, and the limit is {limit:,}. {remedy}")


def _selection(key: str, bounds: object, length: int, fewest: int) -> range:
    if bounds is None:
        bounds = [0, length]
    if not isinstance(bounds, list | tuple) or len(bounds) != 2:
        raise SetupError(f"{key} must be [FIRST,STOP], counted from 0 and without STOP itself, not {bounds!r}.")
    for bound in bounds:
        require_count(f"Each entry of {key}", bound, 0)
    if not bounds[0] + fewest <= bounds[1] <= length:
        raise SetupError(f"{key} must select at least {fewest} of the {length} in the file, but is {list(bounds)}.")
    return range(*bounds)
