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

SPECTRUM_RANGE = 1e-12  # of the reference's peak, below which a spectrum is rounding
REFERENCE_STYLE = {"color": "black", "linestyle": "--", "zorder": 3}


@contextmanager
def figure(
    path: Path, title: str = "", rows: int = 1, columns: int = 1, size: tuple[float, float] = (6.4, 4.0), **shared: Any
) -> Iterator[Any]:
    """Gives the axes, and saves the figure when the block ends. A PDF gets a PNG beside it, for the report."""
    canvas = Figure(size, layout="constrained")
    if title:
        canvas.suptitle(literal(title))
    with matplotlib.rc_context({"text.usetex": False, "pdf.fonttype": 42}):
        yield canvas.subplots(rows, columns, **shared)
        path.parent.mkdir(parents=True, exist_ok=True)
        for each in {path, path.with_suffix(".png")}:
            with replacing(each) as partial:
                canvas.savefig(partial, dpi=110)


def literal(text: object) -> str:
    """A user's text, which matplotlib must not read as mathematics."""
    # A legend leaves out a label that begins with an underscore.
    return str(text).replace("$", r"\$").replace("_", "\N{ZERO WIDTH SPACE}_", str(text).startswith("_"))


def log_plot(axis: Axes, x: Any, y: Any, **style: Any) -> Any:
    """Values that a logarithmic axis cannot show, such as those of a blow-up, become gaps."""
    values = np.array(y, float)
    values[~((values > 0) & (values < 1e100))] = np.nan
    if np.isfinite(values).any():
        axis.set_yscale("log")
    axis.grid(alpha=0.3)
    return axis.plot(x, values, **style)


def band(axis: Axes, x: Any, seeds: Any, label: str, **style: Any) -> None:
    """The mean over (seed, x) values, between the least and the largest. What is not finite becomes a gap."""
    values = np.array(seeds, float)
    values[~(np.abs(values) < 1e100)] = np.nan
    (line,) = axis.plot(x, values.mean(0), label=literal(label), **style)
    if len(values) > 1:
        axis.fill_between(x, values.min(0), values.max(0), color=line.get_color(), alpha=0.25, linewidth=0)
    axis.grid(alpha=0.3)


def draw_spectra(
    axis: Axes, quantity: str, shells: str, reference: Any, lines: dict[str, Any], styles: dict[str, Any] | None = None
) -> None:
    """Each line is (seed, shell). The scale follows the reference, and not a blow-up or rounding."""
    first = int(shells != "variable")  # the mean has no place on a logarithmic axis
    reference = np.asarray(reference, float)
    shown = np.flatnonzero(reference[first:] > SPECTRUM_RANGE * reference[first:].max(initial=0)) + first
    for label, seeds in lines.items():
        band(axis, shown, np.array(seeds, float)[:, shown], label, **(styles or {}).get(label, {}))
    band(axis, shown, [reference[shown]], "reference", **REFERENCE_STYLE)
    if len(shown):
        axis.set(xscale="log" if first else "linear", yscale="log")
        low, high = axis.get_ylim()
        axis.set_ylim(max(low, reference[shown].min() / 100), min(high, 100 * reference[shown].max()))
    axis.set(xlabel=shells, ylabel=quantity)
    axis.legend(fontsize="small")


def draw_transfer(axis: Axes, quantity: str, shells: str, lines: dict[str, Any]) -> None:
    """Each line is (seed, shell), and the first is the exact term's."""
    for index, (label, seeds) in enumerate(lines.items()):
        band(axis, np.arange(len(seeds[0])), seeds, label, **({} if index else REFERENCE_STYLE))
    axis.axhline(0, color="0.5", linewidth=0.8)
    axis.set(xlabel=shells, ylabel=f"{quantity} added per unit of time")
    axis.legend(fontsize="small")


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
