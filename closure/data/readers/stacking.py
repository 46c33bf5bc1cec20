"""Trajectories that are stored apart, as arrays with one more axis in front."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure.data.readers.catalogue import ArrayCatalogue, Index, Variable, in_memory
from closure.data.readers.variables import STEP_NAMES, short_name
from closure.errors import SetupError


def stacked(members: Mapping[str, ArrayCatalogue]) -> ArrayCatalogue:
    """The variables of the same name as one. The keys of `members` name them in messages."""
    contents = ArrayCatalogue(" and ".join(dict.fromkeys(member.format for member in members.values())))
    for name in dict.fromkeys(name for member in members.values() for name in member.variables):
        contents.variables[name] = _stacked(name, {key: x.variables.get(name) for key, x in members.items()})
    for name in dict.fromkeys(name for member in members.values() for name in member.attributes):
        values = np.array([member.attributes.get(name, np.nan) for member in members.values()])
        if (values == values[0]).all():
            contents.attributes[name] = float(values[0])
            continue
        contents.varying_attributes[name] = in_memory(values, dimensions=("trajectory",))
        if short_name(name) in STEP_NAMES:  # so that the steps are compared
            contents.variables.setdefault(name, in_memory(values))
    for member in members.values():
        contents.left_out |= member.left_out
    return contents


def _stacked(name: str, members: dict[str, Variable | None]) -> Variable:
    """Members that disagree are refused only when they are read, since a file may hold much that is not used."""
    present = {key: member for key, member in members.items() if member}
    first_key, first = max(present.items(), key=lambda item: len(item[1].shape))
    problems = [f"{key} has no {name}" for key in members if key not in present]
    problems += [
        f"{name} is {_described(first)} in {first_key}, but {_described(member)} in {key}"
        for key, member in present.items()
        if _kind(member) != _kind(first)
    ]
    shape = first.shape if problems else tuple(map(max, zip(*(x.shape for x in present.values()), strict=True)))
    has_one_origin = all(member.units == first.units for member in present.values())
    return replace(
        first,
        shape=(len(members), *shape),
        read=partial(_read, list(present.values()), shape, problems),
        dimensions=("trajectory", *(first.dimensions or [""] * len(shape))),
        column_major=False,
        units=first.units if has_one_origin else _unit(first),
        members={key: member.shape if member and not problems else shape for key, member in members.items()},
    )


def _unit(variable: Variable) -> str:
    return variable.units.partition(" since ")[0]


def _kind(variable: Variable) -> tuple[object, ...]:
    return len(variable.shape), tuple(filter(None, variable.dimensions)), _unit(variable), variable.holds_dates


def _described(variable: Variable) -> str:
    dimensions = f" over {', '.join(variable.dimensions)}" * any(variable.dimensions)
    units = " of dates" if variable.holds_dates else f" in {variable.units}" * bool(variable.units)
    return f"{variable.shape}{dimensions}{units}"


def _read(members: list[Variable], shape: tuple[int, ...], problems: list[str], index: Index) -> NDArray[Any]:
    if problems:
        raise SetupError(f"{problems[0]}. Each file or group must hold one whole trajectory, stored like the others.")
    wanted = [range(length)[part] for length, part in zip(shape, index[1:], strict=True)]
    return np.stack([_padded(member, wanted) for member in members[index[0]]])


def _padded(member: Variable, wanted: list[range]) -> NDArray[Any]:
    """With missing values past the end of a member that is shorter than others."""
    index = tuple(slice(min(x.start, n), min(x.stop, n)) for x, n in zip(wanted, member.shape, strict=True))
    values, shape = np.asarray(member.read(index)), tuple(map(len, wanted))
    if values.shape == shape:
        return values
    padded = np.full(shape, None, float if values.dtype.kind in "iu" else values.dtype)
    padded[tuple(map(slice, values.shape))] = values
    return padded
