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
    values[~((values > 0) & (values < 1e30))] = np.nan
    if np.isfinite(values).any():
        axis.set_yscale("log")
    axis.grid(alpha=0.3)
    return axis.plot(x, values, **style)


def space_time(axis: Axes, title: str, field: Any, extent: tuple[float, ...], limit: float = np.inf) -> None:
    """`field` is (time, space). Colours reach its largest size or `limit`; what is not finite is grey."""
    values = np.asarray(field).T
    bound = float(min(limit, np.abs(values[np.isfinite(values)]).max(initial=1e-30)))
    style: dict[str, Any] = {"aspect": "auto", "origin": "lower", "extent": extent, "vmin": -bound, "vmax": bound}
    axis.figure.colorbar(axis.imshow(np.clip(values, -bound, bound), "RdBu_r", **style), pad=0.01)
    axis.set(title=title, ylabel="x", facecolor="0.6")
