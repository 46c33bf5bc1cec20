"""A user's file as trajectories on an even grid."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from closure.conditions import Conditions
from closure.data.readers import clock, ends, stored_conditions, variables, wall_points, walls
from closure.data.readers.axes import axes_without_space, fits, given_axes, inferred_axes, require_same_space_axes
from closure.data.readers.catalogue import ArrayCatalogue
from closure.data.readers.coordinates import Spacing, coordinate_rows, even_spacing, require_one_step
from closure.data.readers.groups import with_groups_stacked
from closure.data.readers.options import ReadOptions
from closure.data.readers.paths import opened
from closure.data.readers.variables import IF_NO_SPACE, NAMES, SPACE, printable, role_of, short_name
from closure.data.storage import allocate
from closure.data.trajectories import Trajectories
from closure.errors import SetupError, require_count
from closure.walls.grids import FEWEST_CELLS

MOST_IN_FIELD, MOST_IN_SNAPSHOT = 2**35, 2**22  # numbers
BLOCK_SIZE = 2**21  # numbers read at once
SAMPLES = 16
NEGLIGIBLE_IMAGINARY_PART = 1e-5
IGNORE_TIMES, IGNORE_POINTS = "data.t=false data.dt=STEP", "data.x=false pde.domain_extent=LENGTH"
LEAVE_OUT = "Leave it out with 'data.times=[FIRST,STOP]' or 'data.trajectories=[FIRST,STOP]'."


class DataFile:
    """The field of an open file. `dt` and `domain_extent` are None where the file does not give them.

    `channels` is the number of fields that an equation expects, which tells a channel axis from one of trajectories.
    `units` has those that the file names, of "time", each axis of space and each field. If the domain `has_walls`
    and the outermost points lie `on_walls`, the field is interpolated to the centres between its points. Unless
    the options name the axes, `has_space` says whether to look for any of space.
    """

    def __init__(
        self,
        contents: ArrayCatalogue,
        options: ReadOptions,
        channels: int | None = None,
        has_walls: bool = False,
        has_space: bool = True,
    ) -> None:
        has_space = has_space if options.axes is None else any(role_of(str(x)) in SPACE for x in options.axes)
        if has_walls and not has_space:
            raise SetupError("pde.boundary needs an axis of space, and this system has none. Leave it out.")
        contents, options = with_groups_stacked(contents, options, channels)
        self.contents, self.options, self.has_walls, self.on_walls = contents, options, has_walls, False
        self.names = variables.fields(contents, options.variable, options.other_names(), has_space)
        self.derivative_names = variables.derivatives(contents, options.derivative, self.names)
        self.coordinate_names = variables.coordinates(
            contents, self.names, options.t, options.x if has_space else False
        )
        self.field = contents.variables[self.names[0]]
        if not self.field.size:
            raise SetupError(f"{variables.listing(contents, self.names)} is empty. Choose another with data.variable.")
        _require_size("The field", self.field.size, MOST_IN_FIELD, "Split the file.")
        self.units = {name: units for name in self.names if (units := contents.variables[name].units)}
        self._rows = {role: self._coordinates(role) for role in self.coordinate_names}
        parts = len(self.names) * (2 if options.imaginary == "channel" else 1)
        named = variables.dimension_roles(contents, self.names[0])
        if options.axes is None:
            lengths = {role: rows.shape[1] for role, rows in self._rows.items()}
            evidence = self.names[0], self.field, named, lengths, channels and channels // parts
            self.axes = inferred_axes(*evidence, has_walls) if has_space else axes_without_space(*evidence)
        else:
            self.axes = given_axes(self.names[0], self.field, options.axes, len(self.names))
            if options.x is None:  # else the user has also said which coordinates go with them
                require_same_space_axes(self.axes, named)
        self.space = [role for role in SPACE if role in self.axes]
        self._add_coordinates_of_axes()
        self.channels = parts * self._length("channel")
        self.shape = tuple(map(self._length, self.space))
        _require_size("One snapshot", self.channels * math.prod(self.shape), MOST_IN_SNAPSHOT, "Coarsen it first.")
        self.trajectories = _selection("data.trajectories", options.trajectories, self._length("trajectory"), 1)
        self.lengths = self._lengths_in_time()
        self.times = _selection("data.times", options.times, min(self.lengths), 2)
        self._time = self._clock()
        if self._time and self._time.step < 0:
            raise SetupError(f"The times run backwards. Reverse the data or, if only they do, set {IGNORE_TIMES}.")
        self.dt = self._time.length(1) if self._time else None
        self._spacings = [self._spacing(role) for role in self.space]
        self._epsilon, self._peak = 0.0, 0.0
        self.repeated = [0] * len(self.space)
        self._require_written_to_the_end()
        if has_walls:
            self.on_walls = self._examine_walls()
        else:
            self.repeated = self._examine_ends()
        self.shape = tuple(points - n - self.on_walls for points, n in zip(self.shape, self.repeated, strict=True))
        extents = [spacing.length(n) for spacing, n in zip(self._spacings, self.shape, strict=True) if spacing]
        self.domain_extent = tuple(extents) if len(extents) == len(self.shape) else None
        self.first_point = list(map(self._first_point, self.space, self.repeated, strict=True))
        roles = options.conditions if isinstance(options.conditions, Mapping) else {}
        self.conditions = [
            stored_conditions.find(contents, self.names[0], self.axes, x, roles.get(x))
            for x in options.conditions or ()
        ]

    def load(
        self,
        trajectories: range,
        times: range,
        dt: float,
        observe: Callable[[Tensor], Tensor] = lambda u: u,
        dtype: torch.dtype = torch.float64,
        on_progress: Callable[[float], None] = lambda fraction: None,
    ) -> Trajectories:
        """That part of the file, filtered by `observe` block by block."""
        sources = [names for names in (self.names, self.derivative_names) if names]
        snapshot = observe(torch.zeros(1, self.channels, *self.shape, dtype=torch.float64)).shape[1:]
        stored = allocate((len(sources), len(trajectories), len(times), *snapshot), dtype)
        blocks = self._blocks(trajectories, times)
        for number, (rows, columns) in enumerate(blocks, 1):
            for target, names in zip(stored, sources, strict=True):
                block = self._read(names, trajectories[rows], times[columns])
                target[rows, columns] = observe(block.flatten(0, 1)).unflatten(0, block.shape[:2])
            on_progress(number / len(blocks))
        start_times = self._start_times(trajectories, times[0], dt)
        given = self._conditions([(row, times) for row in trajectories], dt, observe).to("cpu", dtype)
        return Trajectories(stored[0], dt, start_times, stored[1] if self.derivative_names else None, None, given)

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
        # A time series is interpolated from one more snapshot on either side.
        firsts = [max(0, min(time - 1, self.times.stop - 4) - self.times.start) for _, time in places]
        spans = [(row, self.times[first : first + 4]) for (row, _), first in zip(places, firsts, strict=True)]
        return Trajectories(torch.cat(snapshots), dt, torch.cat(start_times), conditions=self._conditions(spans, dt))

    def _conditions(
        self, spans: Sequence[tuple[int, range]], dt: float, observe: Callable[[Tensor], Tensor] = lambda u: u
    ) -> Conditions:
        """Over these times of these trajectories."""

        def read(condition: stored_conditions.StoredCondition, row: int, times: range) -> Tensor:
            values = condition.read(row, times)
            if "space" in condition.varies_along:
                return observe(self._on_grid(values[None, :, None])[0])
            return values.view(-1, 1, *[1] * len(self.shape))

        arrays = {x.name: torch.stack([read(x, *span) for span in spans]) for x in self.conditions}
        origins = torch.cat([self._start_times(range(row, row + 1), times[0], dt) for row, times in spans])
        return Conditions(arrays, origins, dt)

    def time_span(self, dt: float) -> tuple[float, float]:
        """The first and the last time of any selected trajectory."""
        starts = self._start_times(self.trajectories, self.times.start, dt)
        return float(starts.min()), float(starts.max()) + (len(self.times) - 1) * dt

    def _length(self, role: str) -> int:
        return self.field.shape[self.axes[role]] if role in self.axes else 1

    def _coordinates(self, role: str) -> NDArray[Any]:
        name = self.coordinate_names[role]
        rows, units = coordinate_rows(name, self.contents.variables[name])
        self.units |= {role: units} if units else {}
        return rows

    def _add_coordinates_of_axes(self) -> None:
        for role in ("time", *self.space):
            is_open = role not in self._rows and (self.options.t if role == "time" else self.options.x) is None
            if is_open and (name := variables.coordinate_of_axis(self.contents, self.names[0], role, self.axes[role])):
                self.coordinate_names[role] = name
                self._rows[role] = self._coordinates(role)

    def _lengths_in_time(self) -> list[int]:
        """The numbers of snapshots of the selected trajectories, which can differ if they are stored apart."""
        if not self.field.members:
            return [self._length("time")]
        time = self.axes["time"]
        for member, shape in self.field.members.items():
            if any(length != self.field.shape[axis] for axis, length in enumerate(shape, 1) if axis != time):
                raise SetupError(
                    f"Trajectories can differ only in their number of snapshots, but {member} has the shape {shape} "
                    f"where others have {self.field.shape[1:]}. Leave it out, or interpolate all to one grid."
                )
        if self.axes.get("trajectory") != 0:
            return [min((len(self.field.members), *shape)[time] for shape in self.field.members.values())]
        shapes = list(self.field.members.values())
        return [shapes[row][time - 1] for row in self.trajectories]

    def _clock(self) -> Spacing | None:
        spacing = self._spacing("time")
        for name, what in self.contents.left_out.items():
            if spacing is None and self.options.t is None and role_of(name) == "time":
                raise SetupError(
                    f"The times {printable(name)} are {what}, which cannot be read. Save them as numbers or, if they "
                    f"are evenly spaced, set {IGNORE_TIMES}."
                )
        factor = clock.conversion(self.units.get("time", ""), self.options.time_unit)
        if factor != 1 and self.derivative_names:
            raise SetupError(
                f"data.time_unit converts the times, but the unit of {printable(self.derivative_names[0])} is not "
                "known. Leave that out with data.derivative=false."
            )
        return spacing and spacing.scaled(factor)

    def _first_point(self, role: str, repeated: int) -> float | None:
        """The least coordinate that is kept of the first selected trajectory, if the file has coordinates."""
        if (rows := self._rows.get(role)) is None:
            return None
        points = np.sort(rows[self.trajectories.start if len(rows) > 1 else 0])
        return float(points[:2].mean(dtype=float) if self.on_walls else points[repeated // 2])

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
        steps = None if (self.options.t if is_time else self.options.x) is False else self._stated_steps(role)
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
        variable = contents.variables[found[0]] if found[0] in arrays else None
        steps = np.ravel(variable.whole() if variable else contents.attributes[found[0]])
        steps, units = clock.in_seconds(steps) if steps.dtype.kind in "Mm" else (steps, variable and variable.units)
        if not (np.isfinite(steps) & (steps.real > 0)).all():
            return None
        self.coordinate_names[role] = found[0]
        self.units |= {role: units} if units else {}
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

    def _require_written_to_the_end(self) -> None:
        """HDF5 keeps no record of what was written within a chunk, or within an array that has no chunks."""

        def is_blank(row: int, time: int) -> bool:
            return not self._read(self.names, range(row, row + 1), range(time, time + 1)).any()

        rows, times = self.trajectories, self.times
        if not self.field.unwritten_is_zero:
            return
        for row in rows if self.field.members else rows[-1:]:
            if is_blank(row, times[-1]) and not all(is_blank(*place) for place in self._sample_places()):
                first = times[bisect_left(times, True, key=partial(is_blank, row))]
                raise SetupError(
                    f"{printable(self.names[0])} is exactly 0 from snapshot {first} of trajectory {row} on, counted "
                    f"from 0, as a file is that was not written to its end. {LEAVE_OUT}"
                )

    def _sample(self) -> Tensor:
        return torch.cat([self._read(self.names, range(i, i + 1), range(j, j + 1)) for i, j in self._sample_places()])

    def _examine_walls(self) -> bool:
        """Whether the first and last points lie on the walls."""
        given = self.options.endpoint
        if len(self.shape) != 1 or self.shape[0] <= FEWEST_CELLS:
            raise SetupError(f"Walls need one axis of space with over {FEWEST_CELLS} points, not {self.shape}.")
        if self.options.periodic or given not in (None, True, False):
            raise SetupError("Between walls, leave out data.periodic, and let data.endpoint be true or false.")
        if given is None:
            return wall_points.lie_on_walls(self._sample()[:, 0], self._epsilon, self._spacings[0])
        return bool(given)

    def _examine_ends(self) -> list[int]:
        """How many points at the end of each axis of space repeat its start."""
        sample, counts = self._sample(), []
        for axis, (role, spacing) in enumerate(zip(self.space, self._spacings, strict=True), 3):
            points = sample.shape[axis]
            lines = sample.movedim(axis, -1).reshape(-1, points).numpy()
            given = self.options.endpoint
            count = ends.repeated_points(lines, self._epsilon, spacing) if given is None else int(given)
            if count and count > points // 2:
                raise SetupError(f"data.endpoint is {given}, but {role} has only {points} points. Lower it.")
            fields = sample.movedim(axis, -1).movedim(2, 0).reshape(self.channels, -1, points).numpy()
            if not self.options.periodic:
                self._require_no_walls(role, fields[..., : points - max(0, (count or 0) - 1)], bool(count))
            if count is None:
                raise SetupError(
                    f"The first and last points of {role} hold equal values, but the field is flat, symmetric or "
                    "noisy there. Set data.endpoint=true if the last point is the first again, data.endpoint=false "
                    "if it is not, or data.endpoint=NUMBER for that many ghost points in all."
                )
            counts.append(count)
        return counts

    def _require_no_walls(self, role: str, fields: NDArray[np.float64], repeats: bool) -> None:
        for_walls = "For walls, set pde.boundary=dirichlet or pde.boundary=neumann."
        if any(map(walls.jumps, fields)):
            raise SetupError(
                f"The field jumps between the two ends of {role}, so it is not periodic, or its axes are not "
                f"({', '.join(self.axes)}). {for_walls} Name the axes with data.axes, or join the ends with "
                f"data.periodic=true. {IF_NO_SPACE}"
            )
        if any(walls.is_held(lines, repeats) for lines in fields):
            raise SetupError(
                f"The field keeps one value at the ends of {role} and has a kink there, so it has walls and is not "
                f"periodic. {for_walls} If it is periodic after all, set data.periodic=true."
            )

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
        return self._on_grid(block)

    def _on_grid(self, block: Tensor) -> Tensor:
        """From the stored points to the grid's, for (trajectory, time, channel, *space)."""
        falling = [axis for axis, spacing in enumerate(self._spacings, 3) if spacing and spacing.step < 0]
        kept = [slice(count // 2, count // 2 + n) for count, n in zip(self.repeated, self.shape, strict=True)]
        block = block.flip(falling) if falling else block
        return wall_points.at_centres(block) if self.on_walls else block[:, :, :, *kept]

    def _real_parts(self, name: str, values: NDArray[Any], trajectories: range, times: range) -> list[NDArray[Any]]:
        if not (finite := np.isfinite(values)).all():
            row, column = np.unravel_index(finite.argmin(), finite.shape)[:2]
            raise SetupError(
                f"{printable(name)} has a NaN, infinite or missing value in trajectory {trajectories[row]}, snapshot "
                f"{times[column]}, counted from 0. {LEAVE_OUT}"
            )
        self._epsilon = max(self._epsilon, float(np.finfo(np.result_type(values, np.float32)).eps))
        if self.options.imaginary == "channel":
            return [values.real, values.imag]
        if np.iscomplexobj(values) and self.options.imaginary is None:
            self._peak = max(self._peak, np.abs(values).max())
            if (imaginary := np.abs(values.imag).max()) > NEGLIGIBLE_IMAGINARY_PART * self._peak:
                raise SetupError(
                    f"{printable(name)} is complex, with an imaginary part of up to {imaginary:.2g}. Make that a "
                    "second field with data.imaginary=channel, or leave it out with data.imaginary=drop."
                )
        return [values.real]


@contextmanager
def data_file(
    path: str | Path, options: ReadOptions | None = None, channels: int | None = None, has_walls: bool = False
) -> Iterator[DataFile]:
    with opened(path) as contents:
        yield DataFile(contents, options or ReadOptions(), channels, has_walls)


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
