"""Which of a file's variables are the field, its derivative and its coordinates."""

from collections.abc import Sequence
from difflib import get_close_matches

from closure.data.readers.formats import Contents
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
MOST_LISTED = 12


def short_name(name: str) -> str:
    return name.rpartition("/")[2].lower()


def role_of(name: str) -> str | None:
    return next((role for role, names in NAMES.items() if short_name(name) in names), None)


def printable(name: str) -> str:
    return name if name.isprintable() else ascii(name)


def listing(contents: Contents, names: Sequence[str] | None = None) -> str:
    names = list(contents.variables) if names is None else names
    shown = [f"{printable(name)} {contents.variables[name].shape}" for name in names[:MOST_LISTED]]
    return (", ".join(shown) or "nothing") + (f" and {len(names) - len(shown)} more" if len(names) > len(shown) else "")


def named(contents: Contents, given: object, key: str) -> list[str]:
    """The variables that the setting `key` names."""
    names = [str(name).lstrip("/") for name in (given if isinstance(given, list | tuple) else [given])]
    for name in names or [""]:
        if name not in contents.variables:
            hint = "".join(f" Did you mean {printable(x)}?" for x in get_close_matches(name, contents.variables, 1))
            raise SetupError(f"{key} names {name!r}, but the file holds {listing(contents)}.{hint}")
    return names


def fields(contents: Contents, given: object, others: Sequence[object]) -> list[str]:
    """The variables that hold the solution. `others` were named as something else."""
    if given is not None:
        names = named(contents, given, "data.variable")
        if len({(contents.variables[name].shape, contents.variables[name].dimensions) for name in names}) > 1:
            raise SetupError(f"The fields of data.variable need the same axes, but are {listing(contents, names)}.")
        return names
    names = [
        name
        for name, variable in contents.variables.items()
        if sum(length > 1 for length in variable.shape) > 1
        and not (role_of(name) in ("time", *SPACE) or short_name(name) in DERIVATIVE_NAMES or name in others)
    ]
    if not names:
        raise SetupError(
            f"The file holds no field with axes for time and space, but {listing(contents)}. "
            "If one of these is the field, name it with data.variable=NAME."
        )
    if len(names) > 1:
        raise SetupError(
            f"Several variables could be the field: {listing(contents, names)}. Choose one with data.variable=NAME, "
            "or several fields of one system with 'data.variable=[NAME,NAME]'."
        )
    return names


def derivatives(contents: Contents, given: object, field_names: list[str]) -> list[str]:
    shape = contents.variables[field_names[0]].shape
    if given is None:
        found = nearest([name for name in contents.variables if short_name(name) in DERIVATIVE_NAMES], field_names[0])
        return found if len(found) == len(field_names) == 1 and contents.variables[found[0]].shape == shape else []
    names = [] if given is False else named(contents, given, "data.derivative")
    if names and [contents.variables[name].shape for name in names] != [shape] * len(field_names):
        raise SetupError(f"data.derivative must name one variable of shape {shape} for each field.")
    return names


def coordinates(contents: Contents, field_names: list[str], t: object, x: object) -> dict[str, str]:
    """The variable for "time" and for each axis of space that has one. False for `t` or `x` means none."""
    found: dict[str, str] = {}
    for roles, given, key in ((("time",), t, "data.t"), (SPACE, x, "data.x")):
        if given is not None:
            found |= dict(zip(roles, [] if given is False else named(contents, given, key), strict=False))
            continue
        for role in roles:
            names = [name for name, variable in contents.variables.items() if variable.size > 1]
            names = nearest([n for n in names if role_of(n) == role and n not in field_names], field_names[0])
            if len(names) > 1:
                raise SetupError(f"{listing(contents, names)} could each be {role}. Choose with {key}=NAME.")
            found |= dict(zip([role], names, strict=False))
    return found


def nearest(names: list[str], field_name: str) -> list[str]:
    """Those in the field's own group if there are any, and otherwise all."""
    group = field_name.rpartition("/")[0]
    return [name for name in names if name.rpartition("/")[0] in (group, field_name)] or names
