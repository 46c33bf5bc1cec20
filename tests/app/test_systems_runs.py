"""Runs on systems with no axis of space, and on reduced models."""

import shutil

import numpy as np
import pytest
import torch
from app_support import composed, metrics
from own_problems import QUICK, in_empty_folder, ratio, simulate

import closure
from closure.app.resolve import outline
from closure.data.readers.data_file import data_file
from closure.data.readers.options import ReadOptions

pytestmark = in_empty_folder


class Oscillator(closure.ODE):
    channels, names = 2, ("position", "velocity")

    def explicit(self, t, u):
        return torch.stack([u[:, 1], -u[:, 0]], 1)


class Damped(closure.ODE):
    """A third variable follows the velocity closely, and brakes it."""

    channels = 3

    def __init__(self):
        super().__init__([0.0, 0.0, -20.0])

    def explicit(self, t, u):
        return torch.stack([u[:, 1], -u[:, 0] - 0.3 * u[:, 2], 20 * u[:, 1]], 1)


SYSTEM = {"pde": "ode", "pde._target_": Oscillator, "+data.fine._target_": Damped, "data.dt": 0.2, "data.spin_up": 2}
SMALL_ROM = {"+experiment": "burgers_rom", "pde.cells": 32, "pde.viscosity": 0.01, "reduction.modes": 6}


def test_a_closure_learns_what_the_unobserved_variable_does():
    run = simulate(
        SYSTEM | {"accelerate": True, "figures": True, "network.hidden": [8], "training.learning_rate": 0.05},
        updates=60,
    )
    assert ratio(run) < 0.3 and set(run.metrics["route"].values()) == {"kernels"}
    assert run.settings["network"]["_target_"] == "closure.MLP" and run.settings["network"]["hidden"] == [8]
    assert list(run.metrics["test"]["fields"]) == ["position", "velocity"]
    past = run.data().snapshots[:, :1].float()
    future = run.forecast(past.numpy(), 3)
    run.export("step.pt2")
    assert future.shape == (4, 3, 2) and (run.folder / "figures" / "forecast.png").is_file()
    torch.testing.assert_close(torch.export.load("step.pt2").module()(past[:, 0], torch.zeros(4)), future[:, 0])


def test_a_recurrent_model_trains_in_the_kernels():
    run = simulate(SYSTEM | {"model": "recurrent", "network": "gru", "model.warmup": 3, "accelerate": True})
    assert run.metrics["skipped_updates"] == 0 and set(run.metrics["route"].values()) == {"kernels"}


@pytest.mark.parametrize(
    "choice",
    [
        {"data.filter": "gaussian"},
        {"training.mirror": True},
        {"evaluation.diagnostics": ["balance"]},
        {"network": "large"},
        {"network": "smagorinsky"},
        {"pde._target_": closure.Burgers},
        {"data.initial_condition._target_": closure.RandomWaves},
    ],
)
def test_what_needs_space_is_refused_before_any_data_is_made(choice, tmp_path):
    with pytest.raises(closure.SetupError, match="needs an axis of space"):
        simulate(SYSTEM | choice)
    assert not list(tmp_path.rglob("*.h5"))


TIMES = np.arange(40) / 5
# Of a damped oscillator, as (time, channel).
SPIRAL = np.exp(-0.05 * TIMES)[:, None] * np.stack([np.sin(TIMES), np.cos(TIMES)], 1)


@pytest.mark.parametrize("settings", [{"data.axes": ["channel", "time"]}, {"pde": "ode", "pde._target_": Oscillator}])
def test_a_file_with_no_space_trains_with_and_without_an_equation(settings):
    np.savez("u.npz", u=SPIRAL.T, t=TIMES)
    run = closure.train(QUICK | {"+experiment": "own_data", "data.path": "u.npz", "training.updates": 2} | settings)
    first = run.data("train").snapshots[0]
    np.testing.assert_allclose(first, SPIRAL[: len(first)], atol=1e-6)
    assert run.dt == 0.2 and run.forecast(SPIRAL[None, :1], 3).shape == (1, 3, 2)


def test_a_few_variables_are_not_taken_for_a_grid():
    np.savez("u.npz", u=SPIRAL, t=TIMES)
    with pytest.raises(closure.SetupError, match="points or variables"), data_file("u.npz"):
        pass


def test_the_columns_of_a_table_are_variables_even_if_named_like_coordinates():
    rows = [[run, time, *(run * state)] for run in (1, 2) for time, state in zip(TIMES, SPIRAL, strict=True)]
    np.savetxt("u.csv", rows, delimiter=",", header="run,t,x,y", comments="")
    with data_file("u.csv", ReadOptions(axes=["time", "channel"])) as file:
        np.testing.assert_allclose(file.load(file.trajectories, file.times, 0.2).snapshots, [SPIRAL, 2 * SPIRAL])
        assert file.names == ["x", "y"]


def test_coefficients_are_not_mirrored():
    with pytest.raises(closure.SetupError, match="coefficients of a reduced model"):
        outline(composed(["+experiment=burgers_rom", "training.mirror=true"]), [])


def test_a_reduced_run_stands_alone(cli, tmp_path):
    run = simulate(SMALL_ROM | {"model": "neural_ode"})
    fields, scores = run.data(full_grid=True).snapshots, run.metrics["full_grid"]
    assert cli("evaluate", f"run={run.folder}", "data.train.trajectories=2", "hydra.run.dir=again").code == 0
    assert metrics(tmp_path / "again")["full_grid"]["test"]["rmse"] == scores["test"]["rmse"]
    shutil.rmtree("data")
    loaded = closure.load(shutil.move(run.folder, "moved"))
    forecast = loaded.basis.reconstruct(loaded.forecast(loaded.basis.project(fields[:, :4].numpy()), 4))
    assert float((forecast - fields[:, 4:8]).square().mean().sqrt()) == pytest.approx(
        scores["test"]["rmse"]["value"], 1e-4
    )
    assert scores["projection"]["rmse"]["value"] < min(scores[x]["rmse"]["value"] for x in ("test", "baseline"))
    assert not (tmp_path / "data").exists()
    (tmp_path / "moved" / "basis.h5").unlink()
    with pytest.raises(closure.SetupError, match="weights need it"):
        closure.load("moved")
