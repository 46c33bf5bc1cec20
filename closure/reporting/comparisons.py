"""Figures that set several fields or runs side by side."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator

from closure.reporting.estimates import Estimate
from closure.reporting.plots import draw_energies, figure, literal, log_plot, space_time

LEGEND_LIMIT, MOST_TICKS = 12, 7
# The swept keys' values, the metric's name, and its estimate.
SweepPoint = tuple[dict[str, str], str, Estimate]
Point = tuple[str, float, Estimate]  # its label, x and y


def fields(path: Path, panels: dict[str, Any], duration: float, length: float) -> None:
    """Each panel is (time, space)."""
    columns = 2 if len(panels) == 4 else 1
    with figure(path, "", len(panels) // columns, columns, (9.0, 5.4), sharex=True, squeeze=False) as axes:
        for axis, (title, field) in zip(axes.flat, panels.items(), strict=True):
            space_time(axis, title, field, (0, duration, 0, length))
        for axis in axes[-1]:
            axis.set_xlabel("time")


def profiles(path: Path, times: Sequence[float], length: float, fine: Any, coarse: dict[str, Any]) -> None:
    """Each field is (time, space), on a grid of its own. The scale follows the fine one, not a blow-up."""
    low, high = float(fine.min()), float(fine.max())
    with figure(path, rows=len(times), size=(9.0, 6.5), sharex=True) as axes:
        for index, (axis, time) in enumerate(zip(axes, times, strict=True)):
            for label, field in ({"fine": fine} | coarse).items():
                values, style = (
                    np.clip(np.asarray(field[index]), -1e30, 1e30),
                    {"color": "black"} if field is fine else {},
                )
                x = (np.arange(len(values)) + 0.5) * length / len(values)
                axis.plot(x, values, "-" if style else ".-", linewidth=1, markersize=4, label=literal(label), **style)
            axis.set(title=f"t = {time:g}", ylabel="u", ylim=(low - (high - low) / 4, high + (high - low) / 4))
        axes[-1].set_xlabel("x")
        axes[0].figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)


def energies(path: Path, times: Any, lines: dict[str, Any]) -> None:
    with figure(path, columns=3, size=(11.0, 3.6)) as axes:
        draw_energies(axes, times, lines)


def scatter(path: Path, lines: dict[str, list[Point]], x_label: str, y_label: str) -> None:
    """An axis is logarithmic if its values span more than a factor of ten."""
    with figure(path, size=(8.0, 5.0)) as axis:
        for group, points in lines.items():
            _error_bars(axis, [x for _, x, _ in points], [y for _, _, y in points], label=literal(group))
            for label, x, y in points:
                axis.annotate(literal(label), (x, y.value), (5, 4), textcoords="offset points", fontsize="x-small")
        values = np.array([(x, y.value) for points in lines.values() for _, x, y in points])
        for set_scale, column in zip((axis.set_xscale, axis.set_yscale), values.T, strict=True):
            shown = column[np.isfinite(column)]
            set_scale("log" if len(shown) and 0 < 10 * shown.min() < shown.max() else "linear")
        axis.tick_params(which="minor", labelbottom=False, labelleft=False)
        for ticks in (axis.xaxis, axis.yaxis):
            if ticks.get_scale() == "log":
                ticks.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
        axis.margins(x=0.12)
        axis.set(xlabel=literal(x_label), ylabel=literal(y_label))
        axis.legend(fontsize="small")


def curves(path: Path, lines: dict[str, tuple[Any, Any]], x_label: str, y_label: str, points: bool = False) -> None:
    """With `points`, a few marked values on a logarithmic axis."""
    with figure(path) as axis:
        for label, (x, y) in lines.items():
            if points:
                log_plot(axis, x, y, marker="o", label=literal(label))
            else:
                axis.plot(x, np.array(y, float), label=literal(label))
        axis.set(xlabel=x_label, ylabel=y_label)
        axis.grid(alpha=0.3)
        axis.legend()


def columns(path: Path, labels: list[str], series: dict[str, tuple[list[Estimate], Any]], x_label: str) -> None:
    """Each series is a table's column: our estimates and the published values, against the rows' `labels`."""
    with figure(path, size=(8.5, 4.2)) as axis:
        x = range(len(labels))
        for index, (name, (ours, published)) in enumerate(series.items()):
            _error_bars(axis, x, ours, color=f"C{index}", label=literal(name))
            if any(value is not None for value in published):
                axis.plot(x, np.array(published, float), f"C{index}x:", label=f"{literal(name)}, published")
        axis.set_xticks(x, [literal(label).replace(" ", "\n") for label in labels])
        axis.set(xlabel=literal(x_label))
        axis.figure.legend(loc="outside right center")


def sweep(path: Path, title: str, keys: list[str], points: list[SweepPoint], part: str) -> None:
    """A panel for each swept key and metric. Lines join the jobs that differ in that key alone."""
    metrics = list(dict.fromkeys(metric for _, metric, _ in points))
    size = (max(6.4, 4.6 * len(keys)), 3.8 * len(metrics))
    with figure(path, title, len(metrics), len(keys), size, squeeze=False, sharey="row") as axes:
        for row, metric in zip(axes, metrics, strict=True):
            for axis, key in zip(row, keys, strict=True):
                _sweep_panel(axis, key, [point for point in points if point[1] == metric])
            row[0].set_ylabel(f"{part} {metric} ± standard error")


def _sweep_panel(axis: Any, key: str, points: list[SweepPoint]) -> None:
    values = list(dict.fromkeys(point[0].get(key, "") for point in points))
    axis.set_xlabel(literal(key))
    if len(values) > MOST_TICKS and all(re.fullmatch(r"-?[\d.]+(e[+-]?\d+)?", value) for value in values):
        x = [float(settings[key]) for settings, _, _ in points]
        _error_bars(axis, x, [estimate for _, _, estimate in points], linestyle="")
        axis.set_xscale("log" if 0 < 10 * min(x) < max(x) else "linear")
        return
    lines: dict[str, list[tuple[int, Estimate]]] = {}
    for settings, _, estimate in points:
        others = ", ".join(f"{other}={value}" for other, value in settings.items() if other != key)
        lines.setdefault(others, []).append((values.index(settings.get(key, "")), estimate))
    for others, line in lines.items():
        _error_bars(axis, [x for x, _ in line], [estimate for _, estimate in line], label=literal(others[:60]))
    axis.set_xticks(range(len(values)), [literal(value[-24:]) for value in values])
    if sum(map(len, values)) > 40:
        axis.tick_params("x", labelrotation=45)
    if any(lines) and len(lines) <= LEGEND_LIMIT:
        axis.legend(fontsize="small")


def _error_bars(axis: Any, x: Sequence[float], estimates: list[Estimate], **style: Any) -> None:
    errors = np.nan_to_num([estimate.stderr for estimate in estimates])
    axis.errorbar(x, [estimate.value for estimate in estimates], errors, marker="o", capsize=3, **style)
    axis.grid(alpha=0.3)
