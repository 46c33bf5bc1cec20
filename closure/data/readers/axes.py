"""What each axis of a field means: every order is tried, and evidence rules all but one out."""

import re
from collections.abc import Callable, Sequence
from itertools import permutations

import numpy as np

from closure.data.readers.catalogue import Variable
from closure.data.readers.variables import IF_NO_SPACE, NAMES, SPACE, printable, role_of, short_name
from closure.errors import SetupError

# The axis of the stored array that plays each role. Axes of length 1 have none.
Axes = dict[str, int]
# The field names of PDEBench, of LPSDA and of the thesis's data, which all store (trajectory, time, x).
KNOWN_LAYOUTS = re.compile(r"tensor|pde_\d+-\d+|solutions")
FEW_CHANNELS, LINES_SAMPLED = 3, 16
FEWEST_POINTS = 8  # of an axis that is taken for space with no other evidence
# Neighbours differ by 1.4 standard deviations along an axis of independent values.
SMOOTH_STEP = 0.7


def given_axes(name: str, variable: Variable, roles: object, fields: int = 1) -> Axes:
    """`variable` is the first of so many `fields`."""
    long_axes = [axis for axis, length in enumerate(variable.shape) if length > 1]
    names = [role_of(str(role)) for role in roles] if isinstance(roles, list | tuple) else []
    lone_axes = sum(axis >= bool(variable.members) for axis in long_axes)
    if fields > 1 and names == ["time", "channel"] and lone_axes == 1:
        names = ["time"]  # each channel is a variable of its own, as the columns of a table are
    if variable.members and "trajectory" not in names and len(names) in (len(variable.shape) - 1, len(long_axes) - 1):
        names.insert(0, "trajectory")  # the axes of one file or group were given
    positions = range(len(variable.shape)) if len(names) == len(variable.shape) else long_axes
    axes = {role: axis for role, axis in zip(names, positions, strict=False) if role}
    needed = {"time", "x"} if set(SPACE) & set(axes) else {"time"}
    if not len(axes) == len(names) == len(positions) or not needed <= set(axes):
        raise SetupError(
            f"data.axes must give each axis of {printable(name)} {variable.shape} its own name out of "
            f"{', '.join(NAMES)}, with time among them, and x if there is space. It is {roles}."
        )
    return axes


def require_same_space_axes(axes: Axes, named: Sequence[str | None]) -> None:
    """With x and y exchanged, each would get the other's coordinates."""
    for role, axis in axes.items():
        if role in SPACE and axis < len(named) and named[axis] in axes.keys() & SPACE and named[axis] != role:
            raise SetupError(
                f"data.axes calls axis {axis} {role}, but the file calls it {named[axis]}. Give the axes in the order "
                "in which the file stores them, or leave out data.axes."
            )


def fits(role: str, length: int, coordinates: int) -> bool:
    """PDEBench stores one time more than it has snapshots."""
    return coordinates == length or (role == "time" and coordinates == length + 1)


def inferred_axes(
    name: str,
    variable: Variable,
    named: Sequence[str | None],
    lengths: dict[str, int],
    channels: int | None,
    has_walls: bool = False,
) -> Axes:
    """`named` has the roles that the dimensions' names give, and `lengths` are those of the file's coordinates.

    `channels` is the number that an equation expects here.
    """
    shape, label = variable.shape, f"{printable(name)} {variable.shape}"
    long_axes = [axis for axis, length in enumerate(shape) if length > 1]
    labelled = {role: axis for axis, role in enumerate(named) if role and axis in long_axes}
    needed = {"time", "x", *lengths, *labelled}
    options = [
        axes
        for roles in permutations(dict.fromkeys([*sorted(needed), "trajectory", "channel"]), len(long_axes))
        if needed <= set(axes := dict(zip(roles, long_axes, strict=True)))
        and labelled.items() <= axes.items()
        and all(fits(role, shape[axes[role]], length) for role, length in lengths.items())
    ]
    if not options:
        found = "".join(f", with {length} values of {role}" for role, length in lengths.items())
        raise SetupError(
            f"The axes of {label} do not fit time and space{found}. Name the axes with "
            f"data.axes, and the coordinates with data.t and data.x, where false ignores them. {IF_NO_SPACE}"
        )

    def prefer(holds: Callable[[Axes], bool]) -> None:
        options[:] = [axes for axes in options if holds(axes)] or options

    def size(axes: Axes, role: str) -> int:
        return shape[axes[role]] if role in axes else 1

    if channels:
        prefer(lambda axes: size(axes, "channel") == channels)
    if KNOWN_LAYOUTS.fullmatch(short_name(name)) and lengths:
        prefer(lambda axes: list(axes) == ["trajectory", "time", "x"])
    prefer(lambda axes: size(axes, "time") == lengths.get("time"))
    # With equal lengths the values alone would decide, and a travelling wave looks the same both ways.
    placements = {tuple(size(axes, role) for role in ("time", *SPACE)) for axes in options}
    if len(placements) > 1:
        smooth, wraps = zip(*(_texture(variable, axis) for axis in range(len(shape))), strict=True)
        prefer(
            lambda axes: all(
                smooth[axis] and (has_walls or wraps[axis]) for role, axis in axes.items() if role in SPACE
            )
        )
        if len({axes["x"] for axes in options}) == 1:
            prefer(lambda axes: smooth[axes["time"]])
    if len({(axes["time"], axes["x"]) for axes in options}) == 1:
        prefer(lambda axes: size(axes, "channel") <= FEW_CHANNELS)
        prefer(lambda axes: axes.get("trajectory") == long_axes[0])
    if len(options) > 1:
        choices = " or ".join(f"'data.axes=[{','.join(axes)}]'" for axes in _usual_first(options)[:4])
        raise SetupError(
            f"Nothing in the file tells the axes of {label} apart. Name them as they are stored: {choices}. "
            + IF_NO_SPACE
        )
    if size(options[0], "x") < FEWEST_POINTS and not (channels or "x" in lengths or "x" in labelled):
        raise SetupError(
            f"The {size(options[0], 'x')} values of a snapshot of {label} could be points or variables. For points, "
            f"set 'data.axes=[{','.join(options[0])}]'. {IF_NO_SPACE}"
        )
    if variable.members and "channel" not in labelled and FEW_CHANNELS < size(options[0], "channel") != channels:
        raise SetupError(
            f"Each file or group must hold one trajectory, but {label} has a further axis. If it holds fields, set "
            f"'data.axes=[{','.join(options[0])}]'. If it holds trajectories, join them into one array."
        )
    return options[0]


def axes_without_space(
    name: str, variable: Variable, named: Sequence[str | None], lengths: dict[str, int], channels: int | None
) -> Axes:
    """As `inferred_axes`, for a system of ODEs."""
    shape = variable.shape
    long_axes = [axis for axis, length in enumerate(shape) if length > 1]
    options = [
        axes
        for roles in permutations(("trajectory", "time", "channel"), len(long_axes))
        if "time" in (axes := dict(zip(roles, long_axes, strict=True)))
        and all(named[axis] in (role, None) for role, axis in axes.items() if axis < len(named))
        and lengths.get("time") in (None, shape[axes["time"]])
        and channels in (None, shape[axes["channel"]] if "channel" in axes else 1)
    ]
    if len(options) != 1:
        raise SetupError(
            f"The axes of {printable(name)} {shape} {'could be' if options else 'are not'} those of this system in "
            f"{'several orders' if options else 'any order'}. Name them as they are stored, as in "
            "'data.axes=[trajectory,time,channel]'."
        )
    return options[0]


def _usual_first(options: Sequence[Axes]) -> list[Axes]:
    return sorted(options, key=lambda axes: [list(NAMES).index(role) for role in axes])


def _texture(variable: Variable, axis: int) -> tuple[bool, bool]:
    """Whether the values change gradually along the axis, and whether its two ends join up as its neighbours do."""
    if variable.shape[axis] < 2:
        return False, False
    corners = np.random.default_rng(0).integers(variable.shape, size=(LINES_SAMPLED, len(variable.shape)))
    indices = [tuple(slice(None) if a == axis else slice(i, i + 1) for a, i in enumerate(at)) for at in corners]
    lines = np.stack([variable.read(index).real.ravel() for index in indices]).astype(float)
    lines = np.where(np.isfinite(lines), lines, 0)
    steps, gradual = np.mean(np.diff(lines) ** 2, 0), SMOOTH_STEP**2 * lines.var(1).mean()
    seam = np.mean((lines[:, 0] - lines[:, -1]) ** 2)
    return bool(steps.mean() < gradual), bool(seam <= min(4 * steps.max(), gradual))
