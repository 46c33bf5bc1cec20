"""Tables in text: a matrix of values, with or without labels, or one row for each time and any point."""

import math
import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from closure.data.readers.catalogue import ArrayCatalogue, in_memory
from closure.data.readers.formats.table import Table, is_number, read_table
from closure.data.readers.stacking import stacked
from closure.data.readers.variables import SPACE, column_role
from closure.errors import SetupError

FORMAT = "text table"
FEWEST_COLUMNS = 5  # a narrower matrix is more likely columns such as t, x and u
NUMBER = re.compile(r"-?\d+\.?\d*(?:[eE][-+]?\d+)?")
LAYOUTS = (
    "Give the table a header such as `t,x,u`, or `t,u0,u1,...` if each row is a snapshot, or `t,prey,predator` if "
    "there is no space, and begin any line above that with #."
)


def catalogue(path: Path, stack: ExitStack) -> ArrayCatalogue:
    table = read_table(path)
    if not table.names:
        return _bare_matrix(table)
    if repeated := [name for name in table.names if name and table.names.count(name) > 1]:
        raise SetupError(f"{path} has several columns named {repeated[0]!r}. {LAYOUTS}")
    columns: dict[str, int] = {}
    for column, name in enumerate(table.names):
        if (role := column_role(name)) and columns.setdefault(role, column) != column:
            raise SetupError(f"{path}: {table.names[columns[role]]!r} and {name!r} could each be {role}. Rename one.")
    if _holds_series(table, columns):
        return _points(table, {role: column for role, column in columns.items() if role not in SPACE})
    return _points(table, columns) if {"time", "x"} <= set(columns) else _labelled_matrix(table, columns)


def _holds_series(table: Table, roles: dict[str, int]) -> bool:
    """Whether each row is the state of a system with no space, such as t,x,y,z, and not a row of numbered points."""
    keys = [roles[role] for role in ("time", "trajectory") if role in roles]
    if "time" not in roles or table.cells.duplicated(keys).any():
        return False
    others = [name for column, name in enumerate(table.names) if column not in keys]
    is_numbered = 2 * sum(bool(NUMBER.search(name)) for name in others) > len(others)
    return all(others) and (len(others) < FEWEST_COLUMNS or not is_numbered)


def _matrix(table: Table, columns: list[int]) -> NDArray[np.float64]:
    if len(columns) < FEWEST_COLUMNS or (table.names and sum(map(bool, table.names)) < len(columns) / 2):
        header = f"the first line {','.join(table.names)[:60]!r}" if table.names else "no header"
        raise SetupError(f"{table.path} has {header}, so its columns of time and position are not known. {LAYOUTS}")
    return np.column_stack([table.numbers(column) for column in columns])


def _bare_matrix(table: Table) -> ArrayCatalogue:
    values = _matrix(table, list(table.cells.columns))
    for what, lines in (("column", values.T), ("row", values)):
        # The corner is left out, since it is arbitrary where both the rows and the columns are labelled.
        if _looks_like_labels(lines[0, 1:], lines[1:3, 1:]):
            raise SetupError(
                f"The first {what} of {table.path} looks like coordinates, not like values of the field. Remove it, "
                "or put the times in a first column that is named t, with the points as the other columns' names."
            )
    return ArrayCatalogue(FORMAT, {"array": in_memory(values)})


def _looks_like_labels(line: NDArray[np.float64], following: NDArray[np.float64]) -> bool:
    """Whether the line only rises or only falls, and stands apart from the two lines that follow it."""
    steps = np.diff(line)
    if len(following) < 2 or len(steps) < 3 or not ((steps >= 0).all() or (steps <= 0).all()) or not steps.any():
        return False
    is_even = np.allclose(steps, steps[0], 0.01, 0) and not np.allclose(np.diff(following[0]), steps[0], 0.5, 0)
    return bool(is_even or np.abs(line - following[0]).mean() > 10 * np.abs(following[0] - following[1]).mean())


def _labelled_matrix(table: Table, roles: dict[str, int]) -> ArrayCatalogue:
    """One column may label the rows. The names of the others are numbered, or are their coordinates."""
    label = roles.get("time", roles.get("x", None if table.names[0] else 0))
    columns = [column for column, name in enumerate(table.names) if (name or column) and column != label]
    values, names = _matrix(table, columns), [table.names[column] for column in columns]
    stems = [NUMBER.sub("", name) for name in names]
    for name, stem in zip(names, stems, strict=True):
        if stem != stems[len(stems) // 2] or len(NUMBER.findall(name)) != 1:
            raise SetupError(
                f"{table.path}: the cell {name!r} of the first line is neither a number like the rest, nor a numbered "
                f"name like {names[len(names) // 2]!r}. Mend it or remove its column. {LAYOUTS}"
            )
    contents, rows = ArrayCatalogue(FORMAT), "rows"
    if label is not None:
        rows = table.names[label] or rows
        contents.variables[rows] = in_memory(table.coordinates(label), units=table.units[label])
    numbers = np.array([float(NUMBER.findall(name)[0]) for name in names])
    if all(is_number(name.rpartition("=")[2]) for name in names):
        if not ((np.diff(numbers) > 0).all() or (np.diff(numbers) < 0).all()):
            raise SetupError(
                f"{table.path}: the first line is no header, since its numbers are not in order, and is no row of "
                f"values, since it begins with {table.names[0]!r}. Fill in that cell, or sort the columns."
            )
        contents.variables["columns"] = in_memory(numbers)
    else:
        values = values[:, np.abs(numbers).argsort()]  # the minus of u-1 is a hyphen
    contents.variables["array"] = in_memory(values, dimensions=(rows, "columns"))
    return contents


def _points(table: Table, roles: dict[str, int]) -> ArrayCatalogue:
    if "trajectory" not in roles:
        return _gridded(table, roles)
    labels = table.cells[roles["trajectory"]]
    if labels.isna().any():
        raise table.error(labels.isna().idxmax(), "the trajectory is missing. Fill it in.")
    runs = {
        f"{table.names[roles['trajectory']]} {label}": _gridded(replace(table, cells=cells), roles)
        for label, cells in table.cells.groupby(labels.str.strip(), sort=False)
    }
    return stacked(runs) if len(runs) > 1 else next(iter(runs.values()))


def _gridded(table: Table, roles: dict[str, int]) -> ArrayCatalogue:
    """The rows of one trajectory, in any order, as arrays over time and space."""
    from pandas import Index

    contents, axes = ArrayCatalogue(FORMAT), [roles[role] for role in ("time", *SPACE) if role in roles]
    places = []
    for column in axes:
        points, place = np.unique(table.coordinates(column), return_inverse=True)
        contents.variables[table.names[column]] = in_memory(points, units=table.units[column])
        places.append(place)
    dimensions = tuple(contents.variables)
    shape = tuple(variable.size for variable in contents.variables.values())
    if (repeats := Index(np.ravel_multi_index(places, shape)).duplicated()).any():
        raise table.error(
            table.cells.index[repeats.argmax()],
            "an earlier line has the same time and position. Remove one, or number the runs in a column `trajectory`.",
        )
    if math.prod(shape) > 2 * len(table.cells):
        raise SetupError(f"The points of {table.path} differ from time to time. Interpolate the data to one grid.")
    for column, name in enumerate(table.names):
        if not name or column in roles.values():
            continue
        if table.is_text(column):
            contents.left_out[name] = "text"
            continue
        values = np.full(shape, np.nan)
        values[tuple(places)] = table.numbers(column)
        contents.variables[name] = in_memory(values, dimensions=dimensions, units=table.units[column])
    return contents
