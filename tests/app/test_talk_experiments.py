"""Runs with a subgrid variable, from their data to a table."""

import csv
import json

import pytest
import torch
from app_support import SMALL_DATA, SMALL_WORK, composed, metrics, resolved

import closure
from closure.app.build import datasets, simulations
from closure.app.run.job import run_job
from closure.data import read_trajectories

SMALL = [*SMALL_DATA, *SMALL_WORK, "training.max_updates=2", "data.spin_up=0", "data.fine.cells=120", "dtype=float64"]
TABLE = """
title: Energy
metric: rmse
seeds: 2
runs:
  a: {overrides: "+experiment=kdv_energy solver.step=0.005 evaluation.diagnostics=[balance,cost]"}
columns:
  - {label: Drift, value: balance.energy_drift, scientific: true}
  - {label: Cost, value: cost}
  - {label: Parameters, value: parameters}
rows:
  - {label: "KdV: structured", run: a}
  - {label: "KdV: none", run: a.baseline}
figures:
  - {kind: profiles, runs: [a, a.baseline], labels: [structured, none], caption: profiles}
  - {kind: energy, runs: a, caption: energy}
  - {kind: subgrid, runs: a, caption: subgrid}
  - {kind: scatter, columns: [Cost, Drift], caption: scatter}
  - {kind: run, runs: a, name: energy, caption: its own}
"""


@pytest.mark.parametrize("method", ["singular_vector", "energy_fit"])
def test_compression_is_fitted_on_training_runs_and_stored_with_every_split(method, cache):
    settings = resolved(["+experiment=kdv_energy", *SMALL, cache, f"pde.subgrid={method}"])
    test = datasets.stored(settings, "test")
    simulation = simulations.simulation(settings, "train")
    fine = closure.Simulation(simulation.model, simulation.initial_condition, lambda u: u)
    with closure.Accelerator(True).active():
        training_fields = fine.run(simulations.seed(settings, "train"), 3, 48).snapshots
    expected = closure.fit_compression(training_fields, 30, method)
    for split in ("train", "test"):
        torch.testing.assert_close(read_trajectories(datasets.path(settings, split)).compression, expected)
    start = fine.run(simulations.seed(settings, "test"), 3, 1).snapshots[:, 0, 0]
    torch.testing.assert_close(test.snapshots[:, 0, 1], closure.compress(start, expected))


@pytest.mark.slow
def test_table_of_a_structured_model(cli, cache, tmp_path):
    (tmp_path / "own.yaml").write_text(TABLE)
    assert cli("reproduce", "table=own.yaml", "output=out", "jobs=1", *SMALL, cache).code == 0
    with (tmp_path / "out/own/table.csv").open(encoding="utf-8") as file:
        cells = {(row["row"], row["column"]): row for row in csv.DictReader(file)}
    assert [float(cells[f"KdV: {row}", "Parameters"]["value"]) for row in ("structured", "none")] == [5352, 0]
    assert float(cells["KdV: structured", "Drift"]["value"]) < 1e-8
    assert "2 seeds" in cells["KdV: structured", "Drift"]["status"]
    pictures = json.loads((tmp_path / "out/own/table.json").read_bytes())["pictures"]
    assert [picture["absence"] for picture in pictures] == [""] * 5


def test_inflow_run_scores_u_alone_under_its_conditions(cache, tmp_path):
    run_job(composed(["+experiment=burgers_energy", *SMALL, cache, "data.fine.cells=400"]), tmp_path)
    trained = closure.load(tmp_path)
    data = trained.data("test")
    test, found = data.snapshots, trained.forecast(data.snapshots[:, :1], 4, conditions=data.conditions)
    assert test.shape[2] == 2 and set(data.conditions) == {"inflow", "forcing", "forcing_subgrid", "mirror"}
    error = (found - test[:, 1:5])[:, :, 0].square().mean().sqrt()
    assert metrics(tmp_path)["test"]["rmse"]["value"] == pytest.approx(float(error))
