"""The kinds of figure that a table file can ask for."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import Tensor

from closure.acceleration import Accelerator
from closure.app import build, datasets
from closure.app.reproduce.results import Absent, Results, part_of
from closure.app.reproduce.tables import Figure, Table, listed
from closure.app.settings import Settings, lookup
from closure.errors import SetupError, require_choice
from closure.reporting import comparisons, illustrations
from closure.reporting.estimates import Estimate
from closure.rollout import rollout


def _run(path: Path, figure: Figure, results: Results) -> None:
    """One of the run's own figures."""
    reference = listed(figure.runs)[0]
    results.read(reference, "metrics.json")
    source = results.jobs(reference)[0].path / "figures" / f"{figure.name}.png"
    if not source.is_file():
        raise Absent("published weights come with no training" if results.plan.request.weights else "missing")
    shutil.copyfile(source, path)


def _simulated(figure: Figure, results: Results) -> tuple[Settings, Tensor, Tensor]:
    """The first test trajectory of the figure's run, as (time, channel, space) on the fine and the coarse grid."""
    settings = results.jobs(listed(figure.runs)[0])[0].settings
    simulation, seed = datasets.simulation(settings), datasets.seed(settings, "test")
    snapshots = settings["evaluation"]["steps"] * settings["data"]["stride"] + 1
    with Accelerator(True).active():
        data = replace(simulation, observe=lambda u: u).run(seed, 1, snapshots, derivatives=False)
    fine = data.head(every=settings["data"]["stride"]).snapshots[0]
    return settings, fine, simulation.observe(fine)


def _draw_fields(path: Path, settings: Settings, fine: Tensor, coarse: Tensor, others: dict[str, Tensor]) -> None:
    # Unobserved channels are finer variables within each cell, so they are laid out along space.
    hidden = fine[:, coarse.shape[1] :].transpose(1, 2).flatten(1)
    first = {"fast variables": hidden} if hidden.numel() else {f"fine, {fine.shape[-1]} cells": fine[:, 0]}
    panels = first | {f"observed, {coarse.shape[-1]} cells": coarse[:, 0]} | others
    duration = (len(fine) - 1) * build.snapshot_interval(settings)
    comparisons.fields(path, panels, duration, build.grid(settings["pde"]).domain_extent[-1])


def _solution(path: Path, figure: Figure, results: Results) -> None:
    _draw_fields(path, *_simulated(figure, results), {})


def _coarse_graining(path: Path, figure: Figure, results: Results) -> None:
    settings, fine, coarse = _simulated(figure, results)
    unclosed = coarse.clone()
    unclosed[1:] = rollout(build.baseline(settings).to(coarse.dtype), coarse[None, :1], len(coarse) - 1)[0]
    _draw_fields(path, settings, fine, coarse, {"coarse ODE": unclosed[:, 0], "its error": (unclosed - coarse)[:, 0]})


def _error_growth(path: Path, figure: Figure, results: Results) -> None:
    lines = {}
    for reference in listed(figure.runs):
        errors = lookup(results.read(reference, "scores.json")[0], f"{part_of(reference)}.rmse_by_step") or []
        settings = results.jobs(reference)[0].settings
        unit = settings["evaluation"]["lyapunov_time"]
        lines[reference] = np.arange(1, len(errors) + 1) * build.snapshot_interval(settings) / (unit or 1), errors
    comparisons.curves(path, lines, "time / Lyapunov time" if unit else "time", "RMSE over the test forecasts")


def _lag_sensitivity(path: Path, figure: Figure, results: Results) -> None:
    lines = {}
    for reference in listed(figure.runs):
        found = results.read(reference, "diagnostics.json")[0].get("input_sensitivity")
        if not found:
            raise Absent(f"{reference} lacks the input_sensitivity diagnostic")
        values = [found["observed"]["value"], *reversed(found.get("by_channel", []))]
        lines[reference] = range(len(values)), values
    comparisons.curves(path, lines, "snapshots ago", "sensitivity of the next snapshot", points=True)


def _columns(path: Path, figure: Figure, results: Results) -> None:
    rows = results.table.rows
    cells = [{cell.column.label: cell for cell in results.cells(row)} for row in rows]
    series = {
        name: ([row[name].estimate or Estimate(np.nan) for row in cells], [row[name].published for row in cells])
        for name in figure.columns
    }
    comparisons.columns(path, [row.label for row in rows], series, figure.name)


Draw = Callable[[Path, Figure, Results], None]
OF_RUNS: dict[str, Draw] = {
    "run": _run,
    "solution": _solution,
    "coarse_graining": _coarse_graining,
    "error_growth": _error_growth,
    "lag_sensitivity": _lag_sensitivity,
}
KINDS: dict[str, Draw] = OF_RUNS | {
    "columns": _columns,
    "backward_diffusion": lambda path, *_: illustrations.backward_diffusion(path),
    "oscillator": lambda path, *_: illustrations.oscillator(path),
    "teacher_forcing": lambda path, *_: illustrations.teacher_forcing(path),
}


def check(table: Table) -> None:
    for figure in table.figures:
        require_choice(f"{table.path}: a figure's kind", figure.kind, *KINDS)
        if figure.kind in OF_RUNS and not figure.runs:
            raise SetupError(f"{table.path}: a figure of kind {figure.kind} needs runs.")
        for label in figure.columns:
            require_choice(f"{table.path}: a figure's column", label, *(column.label for column in table.columns))
