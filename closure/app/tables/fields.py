"""Figures of the first test trajectory, simulated again on the fine grid, and of the runs' forecasts of it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from closure.app.build import datasets, equations, models, simulations
from closure.app.config.schema import Resolved
from closure.app.run.folder import RunFolder
from closure.app.run.trained import TrainedModel
from closure.app.tables.plan import TableRuns
from closure.comparison.results import Absent, part_of
from closure.comparison.table_file import TableFigure, listed
from closure.data.subgrid import energy_split
from closure.evaluation.balance import energies
from closure.modules import in_precision
from closure.reporting import comparisons
from closure.rollout import rollout

PROFILE_TIMES = (0.2, 0.5, 1.0)  # as shares of the forecast


def _with_space(reference: str, results: TableRuns) -> Resolved:
    if equations.state_grid(settings := results.settings(reference)).ndim != 1:
        raise Absent("this figure needs a state with one axis of space")
    return settings.on_test_domain()


def _simulated(figure: TableFigure, results: TableRuns) -> tuple[Resolved, Tensor, Tensor]:
    """Of the figure's first run, as (time, channel, space) on the fine and the coarse grid."""
    settings = _with_space(listed(figure.runs)[0], results)
    if settings.data.path:
        raise Absent("the run's data comes from a file, and cannot be simulated again")
    simulation, seed = simulations.simulation(settings, "test"), simulations.seed(settings, "test")
    snapshots = settings.evaluation.steps * settings.data.stride + 1
    with datasets.accelerator_for(settings, data=True).active():
        data = replace(simulation, observe=lambda u: u).run(seed, 1, snapshots, derivatives=False)
    fine = data.head(every=settings.data.stride).snapshots[0]
    return settings, fine, simulation.observe(fine)


@torch.no_grad()
def _forecast(reference: str, results: TableRuns) -> tuple[Resolved, Tensor, Tensor]:
    """The run's settings, its forecast and the truth, as (time, channel, space) from the last given snapshot."""
    settings = _with_space(reference, results)
    folder, evaluation = RunFolder(results.folders(reference)[0]), models.evaluation(settings)
    model = models.baseline(settings) if part_of(reference) == "baseline" else TrainedModel(settings, folder).model
    data = datasets.load(settings, "test").head(1).to("cpu", models.dtype(settings))
    prediction, truth = next(evaluation.forecasts(model, data))
    start = data.snapshots[0, evaluation.context - 1, None]
    return settings, torch.cat([start, prediction[0]]), torch.cat([start, truth[0]])


def _draw(path: Path, settings: Resolved, panels: dict[str, Tensor]) -> None:
    duration = settings.evaluation.steps * settings.interval
    comparisons.fields(path, panels, duration, equations.grid(settings).domain_extent[-1])


def _both_grids(fine: Tensor, coarse: Tensor) -> dict[str, Tensor]:
    # Unobserved channels are finer variables within each cell, so they are laid out along space.
    hidden = fine[:, coarse.shape[1] :].transpose(1, 2).flatten(1)
    first = {"fast variables": hidden} if hidden.numel() else {f"fine, {fine.shape[-1]} cells": fine[:, 0]}
    return first | {f"observed, {coarse.shape[-1]} cells": coarse[:, 0]}


def solution(path: Path, figure: TableFigure, results: TableRuns) -> None:
    settings, fine, coarse = _simulated(figure, results)
    _draw(path, settings, _both_grids(fine, coarse))


def coarse_graining(path: Path, figure: TableFigure, results: TableRuns) -> None:
    settings, fine, coarse = _simulated(figure, results)
    unclosed = coarse.clone()
    baseline, test = in_precision(models.baseline(settings), coarse.dtype), datasets.load(settings, "test").head(1)
    unclosed[1:] = rollout(baseline, coarse[None, :1], len(coarse) - 1, test.start_times, conditions=test.conditions)[0]
    others = {"coarse ODE": unclosed[:, 0], "its error": (unclosed - coarse)[:, 0]}
    _draw(path, settings, _both_grids(fine, coarse) | others)


def profiles(path: Path, figure: TableFigure, results: TableRuns) -> None:
    forecasts = {label: _forecast(run, results)[1][:, 0] for label, run in figure.labelled_runs().items()}
    settings, fine, _ = _simulated(figure, results)
    indices = [round(share * (len(fine) - 1)) for share in PROFILE_TIMES]
    times = [index * settings.interval for index in indices]
    lines = {label: u[indices] for label, u in forecasts.items()}
    comparisons.profiles(path, times, equations.grid(settings).domain_extent[-1], fine[indices, 0], lines)


def energy(path: Path, figure: TableFigure, results: TableRuns) -> None:
    lines = {}
    for label, run in figure.labelled_runs().items():
        settings, forecast, _ = _forecast(run, results)
        lines[label] = energies(forecast[None], 1, int(bool(settings.pde.subgrid)))[0]
    settings, fine, coarse = _simulated(figure, results)
    lines["reference"] = torch.stack(energy_split(fine[:, 0], coarse.shape[-1]), 1)
    comparisons.energies(path, np.arange(len(fine)) * settings.interval, lines)


def subgrid(path: Path, figure: TableFigure, results: TableRuns) -> None:
    settings, forecast, truth = _forecast(listed(figure.runs)[0], results)
    if not settings.pde.subgrid:
        raise Absent("the run has no subgrid variable")
    panels = {"true u": truth[:, 0], "learned u": forecast[:, 0], "true s": truth[:, 1], "learned s": forecast[:, 1]}
    _draw(path, settings, panels)
