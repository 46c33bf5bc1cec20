"""What all figures share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from closure.files import replacing

REFERENCE_STYLE = {"color": "black", "linestyle": "--", "zorder": 3}


@contextmanager
def figure(
    path: Path, title: str = "", rows: int = 1, columns: int = 1, size: tuple[float, float] = (6.4, 4.0), **shared: Any
) -> Iterator[Any]:
    """Gives the axes, and saves the figure when the block ends."""
    canvas = Figure(size, layout="constrained")
    if title:
        canvas.suptitle(literal(title))
    with matplotlib.rc_context({"text.usetex": False}):
        yield canvas.subplots(rows, columns, **shared)
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            canvas.savefig(partial, dpi=110)


def literal(text: object) -> str:
    """A user's text, which matplotlib must not read as mathematics."""
    return str(text).replace("$", r"\$")


def log_plot(axis: Axes, x: Any, y: Any, **style: Any) -> Any:
    """Values that a logarithmic axis cannot show, such as those of a blow-up, become gaps."""
    values = np.array(y, float)
    values[~((values > 0) & (values < 1e100))] = np.nan
    if np.isfinite(values).any():
        axis.set_yscale("log")
    axis.grid(alpha=0.3)
    return axis.plot(x, values, **style)


def space_time(
    axis: Axes, title: str, field: Any, extent: tuple[float, ...], limit: float = np.inf, centre: float = 0.0
) -> None:
    """`field` is (time, space). Colours reach its largest distance from `centre`, or `limit`. NaN is grey."""
    values = np.asarray(field, float).T
    bound = float(min(limit or np.inf, np.abs(values[np.isfinite(values)] - centre).max(initial=0))) or 1.0
    low, high = centre - bound, centre + bound
    style: dict[str, Any] = {"aspect": "auto", "origin": "lower", "extent": extent, "vmin": low, "vmax": high}
    axis.figure.colorbar(axis.imshow(np.clip(values, low, high), "RdBu_r", **style), pad=0.01)
    axis.set(title=title, ylabel="x", facecolor="0.6")


def draw_energies(axes: Any, times: Any, lines: dict[str, Any], time_label: str = "time") -> None:
    """Each line is (time, 2): resolved and subgrid energy. The scale follows the "reference", not a blow-up.

    A single axis shows the resolved energy alone.
    """
    parts = {"resolved": [1, 0], "subgrid": [0, 1], "total": [1, 1]}
    for axis, (title, weights) in zip(axes, parts.items(), strict=False):
        for label, energies in lines.items():
            style = REFERENCE_STYLE if label == "reference" else {}
            axis.plot(times, np.clip(np.asarray(energies) @ weights, 0, 1e30), label=literal(label), **style)
        ceiling = 2 * (np.asarray(lines["reference"]) @ weights).max()
        if 0 < ceiling < axis.get_ylim()[1]:
            axis.set_ylim(0, ceiling)
        axis.set(title=f"{title} energy", xlabel=time_label)
        axis.grid(alpha=0.3)
    axes[-1].legend(fontsize="small")
