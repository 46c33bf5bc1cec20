"""Which of a file's variables are the field, its derivative and its coordinates."""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np

from closure.data.readers.catalogue import ArrayCatalogue, Variable
from closure.data.readers.options import as_names
from closure.errors import SetupError

SPACE = ("x", "y", "z")
# Names are compared in lower case, without their group.
NAMES = {
    "trajectory": ("trajectory", "trajectories", "sample", "samples", "batch", "run", "member", "ensemble"),
    "time": ("t", "tt", "ts", "time", "times", "tspan", "t-coordinate", "t_star"),
    "channel": ("channel", "channels", "field", "component", "species"),
    **{x: (x, x + x, f"{x}s", f"{x}-coordinate", f"{x}grid", f"{x}_star") for x in SPACE},
}
DERIVATIVE_NAMES = ("derivatives", "derivative", "dudt", "du_dt", "u_t")
# These count only where no name above does, since they can also be those of other things.
WEAKER_NAMES = {"time": ("date", "dates", "datetime", "timestamp"), "x": ("lon", "longitude"), "y": ("lat", "latitude")}
AXIS_MARKS = {"T": "time", "X": "x", "Y": "y"}
STEP_NAMES = ("dt", "dx", "dy", "dz")
MOST_LISTED = 12
IF_NO_SPACE = "A system with no axis of space takes 'data.axes=[time,channel]'."


def short_name(name: str) -> str:
    """Without its group, and without the star of a stacked variable such as t/* or t_*."""
    return (name[:-1].rstrip("/_") if name.endswith("*") else name).rpartition("/")[2].lower()


def role_of(name: str) -> str | None:
    return next((role for role, names in NAMES.items() if short_name(name) in names), None)


def column_role(name: str) -> str | None:
    """Of a table's column, which cannot be a channel axis."""
    role = role_of(name) or _weaker_role(name)
    return None if role == "channel" else role


def _weaker_role(name: str) -> str | None:
    return next((role for role, names in WEAKER_NAMES.items() if short_name(name) in names), None)


def printable(name: str) -> str:
    return name if name.isprintable() else ascii(name)


def listing(contents: ArrayCatalogue, names: Sequence[str] | None = None) -> str:
    names = list(contents.variables) if names is None else names
    shown = [f"{printable(name)} {contents.variables[name].shape}" for name in names[:MOST_LISTED]]
    return (", ".join(shown) or "nothing") + (f" and {len(names) - len(shown)} more" if len(names) > len(shown) else "")


def named(contents: ArrayCatalogue, given: object, key: str) -> list[str]:
    """The variables that the setting `key` names."""
    names = as_names(given)
    for name in names or [""]:
        if name in contents.left_out:
            raise SetupError(f"{key} names {name!r}, which is {contents.left_out[name]}. Save it as plain numbers.")
        if name not in contents.variables:
            hint = "".join(f" Did you mean {printable(x)}?" for x in get_close_matches(name, contents.variables, 1))
            raise SetupError(f"{key} names {name!r}, but the file holds {listing(contents)}.{hint}")
    return names


def possible_fields(contents: ArrayCatalogue, others: Sequence[object]) -> list[str]:
    """`others` were named as something else."""
    names = [
        name
        for name, variable in contents.variables.items()
        if sum(length > 1 for length in variable.shape[bool(variable.members) :]) > 1
        and not (role_of(name) in ("time", *SPACE) or short_name(name) in DERIVATIVE_NAMES or name in others)
        and name.rpartition("/")[2] not in others
        and not variable.holds_dates
    ]
    return [name for name in names if not contents.variables[name].in_cell] or names


def _series(contents: ArrayCatalogue, others: Sequence[object]) -> list[str]:
    """The longest variables that are no coordinate of time, such as the columns of a table, in the file's order."""
    variables = {name: x for name, x in contents.variables.items() if name not in others and not x.holds_dates}
    sizes = {name: x.size for name, x in variables.items() if role_of(name) not in ("time", "trajectory")}
    sizes = {name: size for name, size in sizes.items() if short_name(name) not in DERIVATIVE_NAMES}
    return [name for name, size in sizes.items() if size == max(sizes.values())]


def fields(contents: ArrayCatalogue, given: object, others: Sequence[object], has_space: bool = True) -> list[str]:
    """The variables that hold the solution. `others` were named as something else."""
    if given is not None:
        names = named(contents, given, "data.variable")
        if len({(contents.variables[name].shape, contents.variables[name].dimensions) for name in names}) > 1:
            raise SetupError(f"The fields of data.variable need the same axes, but are {listing(contents, names)}.")
        if any(contents.variables[name].holds_dates for name in names):
            raise SetupError(f"data.variable must name fields of numbers, but {listing(contents, names)} holds dates.")
        return names
    names = possible_fields(contents, others)
    if not (names or has_space) and (series := _series(contents, others)):
        return fields(contents, series, others)
    if not names:
        unread = "".join(f"{printable(x)} is {what}, which cannot be read. " for x, what in contents.left_out.items())
        raise SetupError(
            f"The file holds no field with axes for time and space, but {listing(contents)}. {unread[:400]}"
            f"If one of these is the field, name it with data.variable=NAME. {IF_NO_SPACE}"
        )
    if len(names) > 1:
        raise SetupError(
            f"Several variables could be the field: {listing(contents, names)}. Choose one with data.variable=NAME, "
            "or several fields of one system with 'data.variable=[NAME,NAME]'. If each is a trajectory, put a * for "
            "the part of NAME that differs."
        )
    return names


def derivatives(contents: ArrayCatalogue, given: object, field_names: list[str]) -> list[str]:
    shape = contents.variables[field_names[0]].shape
    if given is None:
        found = nearest([name for name in contents.variables if short_name(name) in DERIVATIVE_NAMES], field_names[0])
        return found if len(found) == len(field_names) == 1 and contents.variables[found[0]].shape == shape else []
    names = [] if given is False else named(contents, given, "data.derivative")
    if names and [contents.variables[name].shape for name in names] != [shape] * len(field_names):
        raise SetupError(f"data.derivative must name one variable of shape {shape} for each field.")
    return names


def coordinates(contents: ArrayCatalogue, field_names: list[str], t: object, x: object) -> dict[str, str]:
    """The variable for "time" and for each axis of space that has one. False for `t` or `x` means none."""
    found: dict[str, str] = {}
    for roles, given, key in ((("time",), t, "data.t"), (SPACE, x, "data.x")):
        if given is not None:
            found |= dict(zip(roles, [] if given is False else named(contents, given, key), strict=False))
            continue
        for role in roles:
            names = [name for name, variable in contents.variables.items() if variable.size > 1]
            names = nearest([n for n in names if role_of(n) == role and n not in field_names], field_names[0])
            names = [name for name in names if not contents.variables[name].holds_dates] or names
            if len(names) > 1:
                raise SetupError(f"{listing(contents, names)} could each be {role}. Choose with {key}=NAME.")
            found |= dict(zip([role], names, strict=False))
    return found


def dimension_roles(contents: ArrayCatalogue, field_name: str) -> list[str | None]:
    """What the names of the field's dimensions, and their coordinate variables, say of each axis."""
    dimensions = contents.variables[field_name].dimensions
    roles = [role_of(dimension) for dimension in dimensions]
    for axis, dimension in enumerate(dimensions):
        role = _weaker_role(dimension)
        if name := _dimension_variable(contents, field_name, axis):
            coordinate = contents.variables[name]
            is_time = coordinate.holds_dates or " since " in coordinate.units
            role = "time" if is_time else AXIS_MARKS.get(coordinate.axis, role)
        if roles[axis] is None and role not in roles:
            roles[axis] = role
    if "x" not in roles and "y" not in map(role_of, dimensions):  # latitude alone is the only axis of space
        return [None if role == "y" else role for role in roles]
    return roles


def coordinate_of_axis(contents: ArrayCatalogue, field_name: str, role: str, axis: int) -> str | None:
    """For an axis whose coordinates have no usual name: its dimension's variable, one such as lon, or dates."""
    if name := _dimension_variable(contents, field_name, axis):
        return None if _only_counts(contents.variables[name]) else name
    names = [
        name
        for name, variable in contents.variables.items()
        if (_weaker_role(name) == role or (role == "time" and variable.holds_dates))
        and _is_vector(variable, contents.variables[field_name].shape[axis])
    ]
    if len(names := nearest(names, field_name)) > 1:
        key = "data.t" if role == "time" else "data.x"
        raise SetupError(f"{listing(contents, names)} could each be {role}. Choose with {key}=NAME.")
    return names[0] if names else None


def _dimension_variable(contents: ArrayCatalogue, field_name: str, axis: int) -> str | None:
    field = contents.variables[field_name]
    dimension = field.dimensions[axis] if field.dimensions else None
    names = [name for name in contents.variables if name.rpartition("/")[2] == dimension]
    return next((x for x in nearest(names, field_name) if _is_vector(contents.variables[x], field.shape[axis])), None)


def _is_vector(variable: Variable, length: int) -> bool:
    return [n for n in variable.shape[bool(variable.members) :] if n != 1] == [length]


def _only_counts(variable: Variable) -> bool:
    """Whether it numbers the points from 0 or 1, which says nothing about their spacing."""
    if variable.units or variable.holds_dates:
        return False
    values = variable.whole()[0 if variable.members else ...].ravel()
    values = values[np.isfinite(values)]
    return any((values == np.arange(first, first + len(values))).all() for first in (0, 1))


def nearest(names: list[str], field_name: str) -> list[str]:
    """Those in the field's own group if there are any, then those below it, and otherwise all."""
    group = field_name.rpartition("/")[0]
    beside = [name for name in names if name.rpartition("/")[0] in (group, field_name)]
    return beside or [name for name in names if name.startswith(f"{group}/")] or names
