"""Even spacings from coordinates as files store them: rows or columns, meshes, or one row for each trajectory."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure.data.readers.catalogue import Variable
from closure.data.readers.clock import in_seconds
from closure.errors import SetupError

MOST_COORDINATES = 2**25
# A point may be this many spacings from its place on an even grid, as coordinates rounded for print are.
MISPLACEMENT = 0.01


@dataclass(frozen=True)
class Spacing:
    """`step` is negative if the coordinates fall. Their rounding leaves it uncertain by the share `precision`."""

    step: float
    precision: float
    starts: NDArray[np.float64]

    def length(self, steps: int) -> float:
        """That of so many steps, with the fewest digits that the precision allows."""
        exact = abs(self.step) * steps
        rounded = (float(f"{exact:.{digits}e}") for digits in range(17))
        return next(value for value in rounded if abs(value - exact) <= self.precision * exact)

    def scaled(self, factor: float) -> Spacing:
        """In a unit that is `factor` times smaller."""
        rounding = 2 * float(np.finfo(float).eps) * (factor != 1)
        return Spacing(self.step * factor, self.precision + rounding, self.starts * factor)


def coordinate_rows(name: str, variable: Variable) -> tuple[NDArray[Any], str]:
    """(row, point), with one row for each trajectory or a single one for all, and the units."""
    if variable.size > MOST_COORDINATES:
        raise SetupError(
            f"The coordinates {name!r} have {variable.size:,} values, and the limit is {MOST_COORDINATES:,}. "
            "Name a vector with data.t or data.x, or ignore them with false."
        )
    values, units = in_seconds(variable.whole()) if variable.holds_dates else (variable.whole(), variable.units)
    values = np.atleast_1d(values.real.squeeze())
    steps = [np.diff(values.astype(float), axis=axis) for axis in range(values.ndim)]
    steps = [step[~np.isnan(step)] for step in steps]  # a short trajectory ends in NaN
    along = max(range(values.ndim), key=lambda axis: ((steps[axis] > 0).all() or (steps[axis] < 0).all(), axis))
    rows = np.moveaxis(values, along, -1).reshape(-1, values.shape[along])
    return rows[:1] if (rows == rows[0]).all() else rows, units


def even_spacing(rows: NDArray[Any], what: str, first: tuple[int, int], remedy: str, cut: str = "") -> Spacing:
    """`first` has the numbers in the file of the first row and point, and `cut` is the key that selects points."""
    if not np.isfinite(rows).all():
        raise SetupError(f"The {what} include a NaN, infinite or missing value. Mend them, or set {remedy}.")
    epsilon = np.finfo(rows.dtype if rows.dtype.kind == "f" else float).eps
    rows, intervals = rows.astype(float), rows.shape[1] - 1
    rounding = float(epsilon) * np.abs(rows).max()
    steps = (rows[:, -1] - rows[:, 0]) / intervals
    misplaced = np.abs(rows - rows[:, :1] - steps[:, None] * np.arange(intervals + 1)).max(1)
    uneven = ~(misplaced <= np.maximum(MISPLACEMENT * np.abs(steps), 2 * rounding)) | (steps == 0)
    if uneven.any():
        gaps = np.diff(rows[uneven.argmax()])
        breaks = np.flatnonzero(~np.isclose(gaps[1:], gaps[:-1], MISPLACEMENT, 2 * rounding)) + 1
        ends = np.array([0, *breaks, intervals]) + first[1]
        longest = np.diff(ends).argmax()
        stretch = f"Keep an even stretch, such as '{cut}=[{ends[longest]},{ends[longest + 1] + 1}]'. "
        raise SetupError(
            f"The {what} are uneven: their steps range from {gaps.min():g} to {gaps.max():g}. "
            f"{stretch if cut and len(breaks) and np.diff(ends).max() > 1 else ''}"
            f"Otherwise interpolate the data to even steps or, if only the coordinates are wrong, set {remedy}."
        )
    require_one_step(steps, 2 * rounding / intervals, what, first[0], remedy)
    return Spacing(steps[0], rounding / abs(steps[0] * intervals), rows[:, 0])


def require_one_step(steps: NDArray[Any], rounding: float, what: str, first: int, remedy: str) -> None:
    differs = ~np.isclose(steps, steps[0], 1e-5, rounding)
    if differs.any():
        raise SetupError(
            f"The step of the {what} differs between trajectories, from {steps.min():g} to {steps.max():g}, and a "
            f"closure is for one grid and time step. Keep some that agree, such as "
            f"'data.trajectories=[{first},{first + differs.argmax()}]', or treat all alike with {remedy}."
        )
