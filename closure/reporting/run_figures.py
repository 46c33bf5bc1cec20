"""The figures of one run."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from torch import Tensor

from closure.evaluation import Evaluation, Scores
from closure.grid import Grid
from closure.metrics import METRICS
from closure.reporting import planes
from closure.reporting.curves import draw_curves
from closure.reporting.plots import (
    draw_spectra,
    draw_transfer,
    figure,
    literal,
    log_plot,
    space_time,
)
from closure.reporting.run_summary import LABELS, estimate

MOST_FIELDS = 4  # side by side in one figure
MOST_CURVES = 8


def pooling(evaluation: Evaluation) -> str:
    return ", in standard units" * evaluation.is_relative


class Figures:
    def __init__(self, folder: Path, title: str, dt: float, evaluation: Evaluation) -> None:
        self.folder, self.title, self.evaluation = folder, title, evaluation
        self.step = dt / (evaluation.lyapunov_time or 1)
        self.time_label = "time / Lyapunov time" if evaluation.lyapunov_time else "time"

    def figure(self, name: str, rows: int = 1, **layout: Any) -> AbstractContextManager[Any]:
        layout.setdefault("sharex", rows > 1)
        return figure(self.folder / f"{name}.png", self.title, rows, **layout)

    def _side_by_side(self, name: str, count: int) -> AbstractContextManager[Any]:
        return self.figure(name, columns=count, size=(1.4 + 5 * count, 4.0), squeeze=False)

    def times(self, count: int, first: int = 1) -> Any:
        return self.step * np.arange(first, first + count)

    def forecast(self, reference: Tensor, prediction: Tensor, scores: Scores, grid: Grid) -> None:
        """The scored fields of the first test forecast, with one axis of space."""
        truth, forecast = (self.evaluation.scored(x[None])[0].cpu() for x in (reference, prediction))
        fields, start = truth.shape[1], grid.origin[-1]
        columns = min(fields, MOST_FIELDS)
        extent = (self.step / 2, self.step * (len(truth) + 0.5), start, start + grid.domain_extent[-1])
        with self.figure("forecast", 3, columns=columns, size=(3.0 + 5.0 * columns, 6.0), squeeze=False) as axes:
            for index, column in enumerate(axes.T):
                true, found = (x[:, index].numpy() for x in (truth, forecast))
                shift = self.evaluation.units.shift[index] if self.evaluation.units else 0.0
                limit, name = np.abs(true - shift).max(), literal(self.evaluation.field_name(index))
                others = f" (the first {columns} of {fields} fields are shown)" * (fields > columns and not index)
                panels = {"reference": (true, shift), "prediction": (found, shift), "error": (found - true, 0.0)}
                for axis, (label, (field, centre)) in zip(column, panels.items(), strict=True):
                    title = f"{name}: {label}" + others * (label == "reference") if fields > 1 else label
                    space_time(axis, title, field, extent, limit, centre)
                    if scores.vpt is not None and label != "reference":
                        vpt = float(scores.vpt[0, 0])
                        axis.axvline(vpt, color="black", label=f"VPT {'≥ ' if scores.censored[0, 0] else ''}{vpt:.2f}")
                column[-1].set_xlabel(self.time_label)
            if scores.vpt is not None:
                axes[-1, 0].legend(loc="upper left")

    def planes(self, forecasts: dict[str, Tensor], grid: Grid) -> None:
        """The first test forecast of each model and the "reference", with several axes of space."""
        shown = {LABELS.get(name, name): self.evaluation.displayed(u[None])[0].cpu() for name, u in forecasts.items()}
        steps, count = shown["reference"].shape[:2]
        for index in range(min(count, MOST_FIELDS)):
            fields = {label: planes.plane(u[:, index]) for label, u in shown.items()}
            path = self.folder / f"forecast{f'_{index + 1}' * bool(index)}.png"
            planes.fields(path, self.title, self.evaluation.displayed_name(index), fields, self.times(steps), grid)
            planes.animation(path.with_suffix(".gif"), fields, self.times(steps))

    def correlation(self, scores: dict[str, Scores]) -> None:
        with self.figure("correlation") as axis:
            for name, result in scores.items():
                assert result.cosines is not None
                curve, time = result.cosines.mean((0, 1)).numpy(), result.summary()["correlation_time"]
                axis.plot(self.times(len(curve)), curve, label=f"{LABELS[name]}: {estimate('correlation_time', time)}")
            axis.axhline(self.evaluation.correlation, color="black", linewidth=0.6)
            axis.set(xlabel=self.time_label, ylabel="mean correlation with the reference")
            axis.legend(title="correlation time")

    def spectra(self, scores: dict[str, Scores]) -> None:
        """Over the last quarter of the test forecasts."""
        quantities, shells = scores["test"].spectra, scores["test"].task["shells"]
        with self._side_by_side("spectra", len(quantities)) as (axes,):
            for axis, (quantity, pair) in zip(axes, quantities.items(), strict=True):
                lines = {LABELS[name]: [result.spectra[quantity]["model"].numpy()] for name, result in scores.items()}
                draw_spectra(axis, quantity, shells, pair["reference"].numpy(), lines)

    def curves(self, forecasts: dict[str, Tensor]) -> None:
        """The first test forecast of each model and the "reference", for a system with no axis of space."""
        lines = {LABELS.get(name, name): self.evaluation.scored(u[None])[0].cpu() for name, u in forecasts.items()}
        steps, count = lines["reference"].shape
        rows = min(count, MOST_CURVES)
        with self.figure("forecast", rows, size=(7.5, 1.6 + 1.2 * rows), squeeze=False) as axes:
            for index, (axis,) in enumerate(axes):
                variable = {name: u[:, index] for name, u in lines.items()}
                draw_curves(axis, self.evaluation.field_name(index), self.times(steps), variable)
            axes[0, 0].set_title(f"the first {rows} of {count} variables" * (count > rows))
            axes[0, 0].legend(ncols=3, fontsize="small")
            axes[-1, 0].set_xlabel(self.time_label)

    def full_grid(
        self, forecasts: dict[str, Tensor], scores: dict[str, Scores], grid: Grid, evaluation: Evaluation
    ) -> None:
        """A reduced model's errors on the full grid, and with one axis its first field at three times."""
        self.error_growth(scores, "full_grid_error", evaluation)
        if grid.ndim != 1:
            return
        lines = {LABELS.get(name, name): u[:, 0].cpu() for name, u in forecasts.items()}
        steps = sorted({(evaluation.steps - 1) * share // 4 for share in (1, 2, 4)})
        with self.figure("full_grid", len(steps), size=(7.5, 7.0), squeeze=False) as axes:
            for step, (axis,) in zip(steps, axes, strict=True):
                draw_curves(axis, evaluation.field_name(0), grid.centres(), {x: u[step] for x, u in lines.items()})
                axis.set_title(f"{self.time_label} = {self.step * (step + 1):.3g}")
            axes[0, 0].legend(ncols=2, fontsize="small")
            axes[-1, 0].set_xlabel("x")

    def error_growth(
        self, scores: dict[str, Scores], file: str = "error_growth", evaluation: Evaluation | None = None
    ) -> None:
        with self.figure(file) as axis:
            for name, result in scores.items():
                errors, diverged = result.rmse_by_step().numpy(), int(result.diverged.sum())
                label = LABELS[name] + (f" ({diverged} diverged)" if diverged else "")
                (line,) = log_plot(axis, self.times(len(errors)), errors, label=label)
                if result.vpt is not None:
                    vpt = float(result.vpt.mean())
                    axis.axvline(vpt, color=line.get_color(), linestyle=":", label=f"mean VPT {vpt:.2f}")
            axis.set(
                xlabel=self.time_label, ylabel="RMSE over the test forecasts" + pooling(evaluation or self.evaluation)
            )
            axis.legend()

    def transfer(self, transfers: dict[str, dict[str, list[float]]], shells: str) -> None:
        if transfers:
            with self._side_by_side("transfer", len(transfers)) as (axes,):
                for axis, (quantity, pair) in zip(axes, transfers.items(), strict=True):
                    lines = {"exact term": np.array([pair["exact"]]), "learned term": np.array([pair["learned"]])}
                    draw_transfer(axis, quantity, shells, lines)

    def loss(self, history: list[dict[str, Any]]) -> None:
        if not history:
            return
        with self.figure("loss", rows=2, size=(6.4, 5.0)) as (upper, lower):
            log_plot(upper, [row["update"] for row in history], [row["loss"] for row in history])
            upper.set_ylabel("training loss")
            if len({row["unroll"] for row in history}) > 1:
                right = upper.twinx()
                right.plot([row["update"] for row in history], [row["unroll"] for row in history], color="0.6")
                right.set_ylabel("unrolled steps", color="0.4")
            metrics = dict.fromkeys(row["metric"] for row in history)
            for metric in metrics:
                rows = [row for row in history if row["metric"] == metric and row["validation"] is not None]
                plot: Any = log_plot if metrics.keys() <= {"loss", "rmse"} else Axes.plot
                label = METRICS[metric].label if metric in METRICS else metric
                plot(
                    lower, [row["update"] for row in rows], [row["validation"] for row in rows], marker=".", label=label
                )
            lower.set(xlabel="update", ylabel="validation")
            lower.legend()
