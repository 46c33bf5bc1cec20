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
    REFERENCE_STYLE,
    draw_energies,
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


def _pooling(evaluation: Evaluation) -> str:
    return ", in standard units" * evaluation.is_relative


class Figures:
    def __init__(self, folder: Path, title: str, dt: float, evaluation: Evaluation) -> None:
        self.folder, self.title, self.evaluation = folder, title, evaluation
        self.step = dt / (evaluation.lyapunov_time or 1)
        self.time_label = "time / Lyapunov time" if evaluation.lyapunov_time else "time"

    def _figure(self, name: str, rows: int = 1, **layout: Any) -> AbstractContextManager[Any]:
        return figure(self.folder / f"{name}.png", self.title, rows, sharex=rows > 1, **layout)

    def _times(self, count: int, first: int = 1) -> Any:
        return self.step * np.arange(first, first + count)

    def forecast(self, reference: Tensor, prediction: Tensor, scores: Scores, grid: Grid) -> None:
        """The scored fields of the first test forecast, with one axis of space."""
        truth, forecast = (self.evaluation.scored(x[None])[0].cpu() for x in (reference, prediction))
        fields, start = truth.shape[1], grid.origin[-1]
        columns = min(fields, MOST_FIELDS)
        extent = (self.step / 2, self.step * (len(truth) + 0.5), start, start + grid.domain_extent[-1])
        with self._figure("forecast", 3, columns=columns, size=(3.0 + 5.0 * columns, 6.0), squeeze=False) as axes:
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
            path, name = (
                self.folder / f"forecast{f'_{index + 1}' * bool(index)}.png",
                self.evaluation.displayed_name(index),
            )
            planes.fields(path, self.title, name, fields, self._times(steps), grid)
            planes.animation(path.with_suffix(".gif"), fields, self._times(steps))

    def correlation(self, scores: dict[str, Scores]) -> None:
        with self._figure("correlation") as axis:
            for name, result in scores.items():
                assert result.cosines is not None
                curve, time = result.cosines.mean((0, 1)).numpy(), result.summary()["correlation_time"]
                axis.plot(self._times(len(curve)), curve, label=f"{LABELS[name]}: {estimate('correlation_time', time)}")
            axis.axhline(self.evaluation.correlation, color="black", linewidth=0.6)
            axis.set(xlabel=self.time_label, ylabel="mean correlation with the reference")
            axis.legend(title="correlation time")

    def spectra(self, scores: dict[str, Scores]) -> None:
        """Over the last quarter of the test forecasts."""
        quantities, shells = scores["test"].spectra, scores["test"].task["shells"]
        with self._figure("spectra", columns=len(quantities), size=(1.4 + 5 * len(quantities), 4.0), squeeze=False) as (
            axes,
        ):
            for axis, (quantity, pair) in zip(axes, quantities.items(), strict=True):
                lines = {LABELS[name]: [result.spectra[quantity]["model"].numpy()] for name, result in scores.items()}
                draw_spectra(axis, quantity, shells, pair["reference"].numpy(), lines)

    def curves(self, forecasts: dict[str, Tensor]) -> None:
        """The first test forecast of each model and the "reference", for a system with no axis of space."""
        lines = {LABELS.get(name, name): self.evaluation.scored(u[None])[0].cpu() for name, u in forecasts.items()}
        steps, count = lines["reference"].shape
        rows = min(count, MOST_CURVES)
        with self._figure("forecast", rows, size=(7.5, 1.6 + 1.2 * rows), squeeze=False) as axes:
            for index, (axis,) in enumerate(axes):
                variable = {name: u[:, index] for name, u in lines.items()}
                draw_curves(axis, self.evaluation.field_name(index), self._times(steps), variable)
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
        with self._figure("full_grid", len(steps), size=(7.5, 7.0), squeeze=False) as axes:
            for step, (axis,) in zip(steps, axes, strict=True):
                draw_curves(axis, evaluation.field_name(0), grid.centres(), {x: u[step] for x, u in lines.items()})
                axis.set_title(f"{self.time_label} = {self.step * (step + 1):.3g}")
            axes[0, 0].legend(ncols=2, fontsize="small")
            axes[-1, 0].set_xlabel("x")

    def error_growth(
        self, scores: dict[str, Scores], file: str = "error_growth", evaluation: Evaluation | None = None
    ) -> None:
        with self._figure(file) as axis:
            for name, result in scores.items():
                errors, diverged = result.rmse_by_step().numpy(), int(result.diverged.sum())
                label = LABELS[name] + (f" ({diverged} diverged)" if diverged else "")
                (line,) = log_plot(axis, self._times(len(errors)), errors, label=label)
                if result.vpt is not None:
                    vpt = float(result.vpt.mean())
                    axis.axvline(vpt, color=line.get_color(), linestyle=":", label=f"mean VPT {vpt:.2f}")
            axis.set(
                xlabel=self.time_label, ylabel="RMSE over the test forecasts" + _pooling(evaluation or self.evaluation)
            )
            axis.legend()

    def transfer(self, transfers: dict[str, dict[str, list[float]]], shells: str) -> None:
        if count := len(transfers):
            with self._figure("transfer", columns=count, size=(1.4 + 5 * count, 4.0), squeeze=False) as (axes,):
                for axis, (quantity, pair) in zip(axes, transfers.items(), strict=True):
                    lines = {"exact term": np.array([pair["exact"]]), "learned term": np.array([pair["learned"]])}
                    draw_transfer(axis, quantity, shells, lines)

    def loss(self, history: list[dict[str, Any]]) -> None:
        if not history:
            return
        with self._figure("loss", rows=2, size=(6.4, 5.0)) as (upper, lower):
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

    def diagnostics(self, found: dict[str, Any], shells: str = "") -> None:
        if norms := found.get("jacobian_growth"):
            with self._figure("jacobian_growth") as axis:
                log_plot(axis, self._times(len(norms)), norms)
                axis.set(xlabel=self.time_label, ylabel="operator norm of du(t) / du(0)")
        if gradients := found.get("gradients"):
            times = self._times(len(gradients["norm"]))
            with self._figure("gradients", rows=3, size=(6.4, 7.0)) as (adjoint, norm, correlation):
                log_plot(adjoint, times, gradients["adjoint_state"], label="y, for the state")
                log_plot(adjoint, times, gradients["adjoint_parameters"], label="z, for the parameters")
                adjoint.set_ylabel("norm of the adjoint")
                adjoint.legend()
                log_plot(norm, times, gradients["norm"])
                norm.set_ylabel("norm of one step's gradient")
                correlation.plot(times, gradients["correlation"])
                correlation.set(xlabel=self.time_label, ylabel="its cosine with the total")
        if spread := found.get("latent_spread"):
            count = len(spread["hidden"])
            times = self._times(count, self.evaluation.steps - count + 1)
            with self._figure("latent_spread") as axis:
                log_plot(axis, times, spread["observed"], label="observed state")
                log_plot(axis, times, spread["hidden"], label="latent state")
                axis.set(xlabel=f"{self.time_label} since the warm-up", ylabel="deviation among initial latent states")
                axis.legend()
        if balance := found.get("balance"):
            others = {"no network": found["baseline"]["balance"]["energies"]["model"]} if "baseline" in found else {}
            lines = {name: np.array(values, float) for name, values in (balance["energies"] | others).items()}
            columns = 3 if lines["reference"][:, 1].any() else 1  # with no subgrid variable, all energy is resolved
            with self._figure("energy", columns=columns, size=(2.6 + 2.8 * columns, 3.6), squeeze=False) as (axes,):
                draw_energies(axes, self._times(self.evaluation.steps), lines, self.time_label)
        if ensemble := found.get("ensemble"):
            with self._figure("ensemble") as axis:
                for name, label in (("spread", "ensemble spread"), ("error", "error of the ensemble mean")):
                    axis.plot(self._times(len(ensemble[name])), ensemble[name], label=label)
                axis.set(xlabel=self.time_label, ylabel="root mean square")
                axis.legend()
        if run := found.get("long_run"):
            has_space = "momentum_drift" in run
            runs = {"model": run} | ({"no network": found["baseline"]["long_run"]} if "baseline" in found else {})
            with self._figure("long_run", columns=3, size=(11.0, 3.6)) as (spectrum, distribution, drift):
                lines = {label: np.array([x["spectrum"]["model"]], float) for label, x in runs.items()}
                draw_spectra(spectrum, "energy", shells, np.array(run["spectrum"]["reference"]), lines)
                low, high = run["distribution"]["range"]
                edges = np.linspace(low, high, len(run["distribution"]["model"]) + 1)
                for each in runs.values():
                    distribution.stairs(np.nan_to_num(each["distribution"]["model"]), edges)
                distribution.stairs(run["distribution"]["reference"], edges, **REFERENCE_STYLE)
                fields = (
                    self.evaluation.displayed_name(0)
                    if self.evaluation.names and not _pooling(self.evaluation)
                    else "u"
                )
                label = literal(fields) + " less its mean" * bool(self.evaluation.units) + _pooling(self.evaluation)
                distribution.set(xlabel=label, ylabel="share of values")
                # A flow's mean is held at 0, so its energy says more.
                has_space = has_space and "enstrophy_spectrum" not in run
                series = run["momentum_drift" if has_space else "energy"]
                drift.plot(self._times(len(series)), series)
                drift.set(xlabel=self.time_label, ylabel="largest change of the mean of u" if has_space else "energy")
