"""Dates as numbers, and the units of time that files name."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure.errors import SetupError

SECONDS = {
    "nanoseconds": 1e-9,
    "microseconds": 1e-6,
    "milliseconds": 1e-3,
    "seconds": 1.0,
    "minutes": 60.0,
    "hours": 3600.0,
    "days": 86400.0,
}
SYMBOLS = {
    "nanoseconds": ("ns",),
    "microseconds": ("us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s"),
    "milliseconds": ("ms", "msec"),
    "seconds": ("s", "sec", "secs"),
    "minutes": ("min", "mins"),
    "hours": ("h", "hr", "hrs"),
    "days": ("d",),
}


def time_unit(units: str) -> str | None:
    """The key of SECONDS for units such as "ms" or "Days since 2000-01-01"."""
    word = units.partition(" since ")[0].strip()
    return next((unit for unit in SECONDS if word.lower() in (unit, unit[:-1]) or word in SYMBOLS[unit]), None)


def in_seconds(dates: NDArray[Any]) -> tuple[NDArray[np.float64], str]:
    """With their units. They count from the first day's midnight, which keeps the time of day and the precision."""
    if np.datetime_data(dates.dtype)[0] in ("Y", "M"):
        dates = dates.astype(f"{dates.dtype.kind}8[s]")
    if dates.dtype.kind == "m":
        return dates / np.timedelta64(1, "s"), "seconds"
    midnight = np.sort(dates, None)[0].astype("M8[D]")  # missing dates are sorted last
    return (dates - midnight) / np.timedelta64(1, "s"), f"seconds since {midnight}"


def conversion(units: str, wanted: str | None) -> float:
    """The factor that takes times in `units` to the `wanted` unit, which is their own if it is None."""
    if wanted is None:
        return 1.0
    if (unit := time_unit(units)) is None:
        found = f"are in {units!r}, which is none of {', '.join(SECONDS)}" if units else "have no unit"
        raise SetupError(
            f"data.time_unit is {wanted}, but the file's times {found}. Leave it out, and give the step in your own "
            "unit with data.t=false data.dt=STEP."
        )
    return SECONDS[unit] / SECONDS[wanted]
