"""The figures of a run's diagnostics."""

import math
from typing import Any

import numpy as np

from closure.reporting.plots import REFERENCE_STYLE, draw_energies, draw_spectra, literal, log_plot
from closure.reporting.run_figures import Figures, pooling


def draw_diagnostics(figures: Figures, found: dict[str, Any], shells: str = "") -> None:
    if norms := found.get("jacobian_growth"):
        with figures.figure("jacobian_growth") as axis:
            log_plot(axis, figures.times(len(norms)), norms)
            axis.set(xlabel=figures.time_label, ylabel="operator norm of du(t) / du(0)")
    if gradients := found.get("gradients"):
        times = figures.times(len(gradients["norm"]))
        with figures.figure("gradients", rows=3, size=(6.4, 7.0)) as (adjoint, norm, correlation):
            log_plot(adjoint, times, gradients["adjoint_state"], label="y, for the state")
            log_plot(adjoint, times, gradients["adjoint_parameters"], label="z, for the parameters")
            adjoint.set_ylabel("norm of the adjoint")
            adjoint.legend()
            log_plot(norm, times, gradients["norm"])
            norm.set_ylabel("norm of one step's gradient")
            correlation.plot(times, gradients["correlation"])
            correlation.set(xlabel=figures.time_label, ylabel="its cosine with the total")
    if spread := found.get("latent_spread"):
        count = len(spread["hidden"])
        times = figures.times(count, figures.evaluation.steps - count + 1)
        with figures.figure("latent_spread") as axis:
            log_plot(axis, times, spread["observed"], label="observed state")
            log_plot(axis, times, spread["hidden"], label="latent state")
            axis.set(xlabel=f"{figures.time_label} since the warm-up", ylabel="deviation among initial latent states")
            axis.legend()
    if balance := found.get("balance"):
        others = {"no network": found["baseline"]["balance"]["energies"]["model"]} if "baseline" in found else {}
        lines = {name: np.array(values, float) for name, values in (balance["energies"] | others).items()}
        columns = 3 if lines["reference"][:, 1].any() else 1  # with no subgrid variable, all energy is resolved
        with figures.figure("energy", columns=columns, size=(2.6 + 2.8 * columns, 3.6), squeeze=False) as (axes,):
            draw_energies(axes, figures.times(figures.evaluation.steps), lines, figures.time_label)
    if ensemble := found.get("ensemble"):
        with figures.figure("ensemble") as axis:
            for name, label in (("spread", "ensemble spread"), ("error", "error of the ensemble mean")):
                axis.plot(figures.times(len(ensemble[name])), ensemble[name], label=label)
            axis.set(xlabel=figures.time_label, ylabel="root mean square")
            axis.legend()
    if "long_run" in found:
        _long_run(figures, found, shells)
    if "climate" in found:
        _climate(figures, found["climate"], shells)


def _climate(figures: Figures, found: dict[str, Any], shells: str) -> None:
    for kind, quantities in found["curves"]["reference"].items():
        rows, columns = min(2, len(quantities)), math.ceil(len(quantities) / 2)
        layout: dict[str, Any] = {
            "rows": rows,
            "columns": columns,
            "size": (0.6 + 3.2 * columns, 2.9 * rows),
            "squeeze": False,
            "sharex": kind == "spectral",
        }
        with figures.figure(f"climate_{kind}", **layout) as axes:
            for axis, name in zip(axes.T.flat, quantities, strict=False):
                for label in ("model", "no network", "reference"):
                    values = np.array(found["curves"][label][kind][name][0], float)
                    places = np.arange(1, found["shells"] + 1)
                    line = (places, values[places]) if kind == "spectral" else _cumulative(values)
                    axis.plot(*line, label=label, **(REFERENCE_STYLE if label == "reference" else {}))
                labels = (shells, literal(name)) if kind == "spectral" else (literal(name), "share of lower values")
                axis.set(xlabel=labels[0], ylabel=labels[1])
                axis.ticklabel_format(scilimits=(-2, 3))
            axes[0, 0].legend(fontsize="small")


def _cumulative(quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return quantiles, (np.arange(len(quantiles)) + 0.5) / len(quantiles)


def _long_run(figures: Figures, found: dict[str, Any], shells: str) -> None:
    run, evaluation = found["long_run"], figures.evaluation
    runs = {"model": run} | ({"no network": found["baseline"]["long_run"]} if "baseline" in found else {})
    with figures.figure("long_run", columns=3, size=(11.0, 3.6)) as (spectrum, distribution, series):
        lines = {label: [each["spectrum"]["model"]] for label, each in runs.items()}
        draw_spectra(spectrum, "energy", shells, run["spectrum"]["reference"], lines)
        low, high = run["distribution"]["range"]
        edges = np.linspace(low, high, len(run["distribution"]["model"]) + 1)
        for each in runs.values():
            distribution.stairs(np.nan_to_num(each["distribution"]["model"]), edges)
        distribution.stairs(run["distribution"]["reference"], edges, **REFERENCE_STYLE)
        name = evaluation.displayed_name(0) if evaluation.names and not evaluation.is_relative else "u"
        label = literal(name) + " less its mean" * bool(evaluation.units) + pooling(evaluation)
        distribution.set(xlabel=label, ylabel="share of values")
        # A flow's mean is held at 0, so its energy says more.
        drifts = "momentum_drift" in run and "enstrophy_spectrum" not in run
        values = run["momentum_drift" if drifts else "energy"]
        series.plot(figures.times(len(values)), values)
        series.set(xlabel=figures.time_label, ylabel="largest change of the mean of u" if drifts else "energy")
