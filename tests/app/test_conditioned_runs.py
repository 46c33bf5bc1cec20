"""Runs whose trajectories each have their own parameters and forcing."""

import json

import h5py
import numpy as np
import pytest
import torch
import xarray
from app_support import metrics
from own_problems import QUICK, T, X, in_empty_folder, ratio, rmse, simulate

import closure
from benchmarks import forced_burgers_file

pytestmark = in_empty_folder
NU = np.linspace(0.1, 0.6, 10)
FORCED = {"pde": "custom", "pde.linear": [0, 0, "nu"], "pde.forcing": "f", "pde.cells": 8}


def write(path="u.h5", **changes):
    """The exact solution of u_t = nu u_xx + cos(w t) sin x from rest, with a frequency w for each run."""
    nu, w, t = NU[:, None, None], np.linspace(2, 1, 10)[:, None, None], T[:, None]
    u = (nu * np.cos(w * t) + w * np.sin(w * t) - nu * np.exp(-nu * t)) / (nu**2 + w**2) * np.sin(X)
    with h5py.File(path, "w") as file:
        file.update({"u": u, "nu": NU, "f": np.cos(w * t) * np.sin(X), "x": X, "t": T} | changes)
    return u


def train_on_file(settings=()):
    given = {"+experiment": "own_data", "data.path": "u.h5", "data.conditions": ["nu", "f"], "training.updates": 2}
    return closure.train(given | QUICK | FORCED | {"accelerate": False} | dict(settings))


@pytest.mark.parametrize("stride", [1, 2])
def test_the_coarse_equation_tracks_an_exact_solution_under_the_files_conditions(stride):
    write()
    run = train_on_file({"data.stride": stride})
    assert rmse(run, "baseline") < 2e-5 and run.settings["model"]["conditions"] == ["nu", "f"]
    assert run.settings["units"]["conditions"]["nu"] == pytest.approx([NU[:6].mean(), NU[:6].std()], rel=1e-4)


def test_conditions_in_another_order_of_axes_give_the_same_data():
    write()
    expected = train_on_file().data().conditions["f"]
    with h5py.File("u.h5") as file:
        f = file["f"][()]
    write(f=f.transpose(2, 0, 1), nu=NU[None])
    torch.testing.assert_close(train_on_file().data().conditions["f"], expected)


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({}, {"data.conditions": ["nu"], "data.variable": "u"}, "needs the condition f"),
        ({}, {"data.conditions": ["mu", "f"]}, "names 'mu', but the file holds"),
        ({"nu": NU[::-1]}, {"data.max_residual": 0.05}, "does not satisfy the equation"),
        ({"f": np.zeros((10, 40, 32))}, {}, "are not among those of the field"),
        ({"nu": np.full((10, 41), 0.1)}, {}, "one number for each trajectory"),
        ({"nu": np.r_[NU[:9], np.nan]}, {}, "missing, infinite or complex in trajectory 9"),
        ({}, {"evaluation.diagnostics": ["long_run"]}, "evaluation.long_run_steps"),
        ({}, {"training.mirror": True}, "training.mirror=false"),
        ({}, {"data.conditions": {"nu": [0, 1]}}, "and not drawn"),
    ],
)
def test_a_condition_that_does_not_fit_is_refused_before_any_data_is_stored(changes, settings, message, tmp_path):
    write(**changes)
    with pytest.raises(closure.SetupError, match=message):
        train_on_file(settings)
    assert not (tmp_path / "data").exists()


def test_a_network_learns_a_term_that_only_a_condition_tells():
    write()
    settings = {"pde.forcing": None, "data.max_residual": None, "training.updates": 200, "accelerate": "auto"}
    settings |= {"network.hidden": [], "network.difference": False, "training.learning_rate": 0.05}
    informed, blind = (train_on_file(settings | {"model.conditions": names}) for names in (["f"], []))
    assert ratio(informed) < 0.05 < 0.3 < ratio(blind) and informed.metrics["route"]["training"] == "kernels"


def pulses(generator, grid, times, size=1.0):
    return size * np.sin(times[:, None] + generator.uniform(0, 6)) * np.cos(grid.centres().numpy())


DRAWN = FORCED | {
    "pde.convection": 1,
    "pde.domain_extent": 2 * np.pi,
    "data.dt": 0.1,
    "+data.initial_condition.modes": 2,
}
DRAWN |= {"data.conditions": {"nu": [0.3, 0.5], "f": {"_target_": pulses, "size": 0.5}}, "data.spin_up": 3}


def test_forecast_and_export_repeat_the_score_from_plain_arrays():
    diagnostics = ["lyapunov", "long_run", "ensemble", "gradients", "input_sensitivity", "jacobian_growth", "work"]
    settings = {"evaluation.window_stride": None, "evaluation.long_run_steps": 16, "accelerate": False}
    run = simulate(DRAWN | settings | {"evaluation.diagnostics": diagnostics}, snapshots=8)
    trained = closure.load(run.folder, trust_code=True)
    data = trained.data()
    nu, f = data.conditions["nu"].flatten().float(), data.conditions["f"][:, :, 0].float()
    found = trained.forecast(data.snapshots[:, :1], 4, conditions={"nu": nu.numpy(), "f": f.numpy()})
    assert float((found - data.snapshots[:, 1:5]).square().mean().sqrt()) == pytest.approx(rmse(run), rel=1e-4)
    assert set(diagnostics) <= set(json.loads((run.folder / "diagnostics.json").read_bytes()))
    trained.export("step.pt2")
    step = torch.export.load("step.pt2").module()
    torch.testing.assert_close(step(found[:, 0], torch.zeros(4), {"nu": nu, "f": f[:, :4]}), found[:, 1])
    with pytest.raises(closure.SetupError, match="needs the condition nu"):
        trained.forecast(data.snapshots[:, :1], 4)


def test_one_override_tests_at_another_viscosity_or_on_a_longer_domain(cli, tmp_path):
    run = simulate(DRAWN | {"accelerate": False, "data.test.conditions.nu": 0.8}, snapshots=8)
    assert (run.data().conditions["nu"] == 0.8).all() and run.data("train").conditions["nu"].max() <= 0.5
    command = ["evaluate", f"run={run.folder}", "trust_code=true"]
    assert cli(*command, "data.test.conditions.nu=[0.1,0.15]", "hydra.run.dir=thin").code == 0
    assert metrics(tmp_path / "thin")["baseline"]["rmse"]["value"] > 2 * rmse(run, "baseline")
    assert cli(*command, "evaluation.domain_factor=3", "hydra.run.dir=long").code == 0
    with h5py.File("long/forecasts.h5") as file:
        np.testing.assert_allclose(file["x"], (np.arange(24) + 0.5) * 2 * np.pi / 8)
        assert np.abs(file["forecast"][()] - file["reference"]).max() < 0.3 * np.abs(file["reference"]).max()


def test_a_file_of_forced_turbulence_from_an_independent_solver_trains_by_one_command(cli, tmp_path):
    forced_burgers_file.main("runs.h5")
    equation = ["pde=custom", "pde.linear=[0,0,nu]", "pde.convection=1", "pde.forcing=f", "pde.cells=32"]
    short = ["training.updates=400", "figures=false", "hydra.run.dir=run"]
    outcome = cli("train", "+experiment=own_data", "data.path=runs.h5", "data.conditions=[nu,f]", *equation, *short)
    assert outcome.code == 0 and "residual 0.0001" in outcome.out
    found = metrics(tmp_path / "run")
    assert found["test"]["rmse"]["value"] < found["baseline"]["rmse"]["value"] / 5


def test_each_groups_own_attribute_and_forcing_are_read():
    u = write()
    with h5py.File("u.h5") as file, h5py.File("groups.h5", "w") as groups:
        groups.update({"x": X, "t": T})
        groups.attrs["nu"] = 0.2
        for row in range(10):
            groups.update({f"run{row}/u": u[row], f"run{row}/f": file["f"][row]})
            groups[f"run{row}"].attrs["nu"] = NU[row]
    found, expected = (train_on_file({"data.path": x}).data("train").conditions for x in ("groups.h5", "u.h5"))
    torch.testing.assert_close(dict(found), dict(expected))


def test_a_condition_on_other_points_is_refused():
    u = write()
    arrays = {"u": (("run", "t", "x"), u), "f": (("run", "t", "face"), u), "nu": ("run", NU)}
    xarray.Dataset(arrays, {"t": T, "x": X, "face": X + X[1] / 2}).to_netcdf("faces.nc")
    with pytest.raises(closure.SetupError, match="not the field's x"):
        train_on_file({"data.path": "faces.nc", "data.variable": "u"})


def test_a_forcing_whose_first_axis_could_be_the_batch_is_refused():
    write()
    with pytest.raises(closure.SetupError, match="could be the batch"):
        train_on_file().forecast(np.zeros((6, 1, 1, 8)), 2, conditions={"nu": 0.1, "f": np.zeros((6, 8))})


def fast_forcing(times):
    return np.cos(60 * times)


HEAT = {"pde": "custom", "pde.linear": [0, 0, 0.1], "pde.cells": 8, "pde.domain_extent": 2 * np.pi}
HEAT |= {"data.fine.cells": 32, "+data.initial_condition.modes": 2, "training.updates": 1, "accelerate": False}


def test_the_snapshot_interval_follows_a_fast_condition():
    drawn = {"pde.forcing": "f", "data.conditions.f": {"_target_": fast_forcing}, "data.dt": "auto"}
    data = simulate(HEAT | drawn, snapshots=8).data()
    means, times = data.snapshots[0].mean((1, 2)), data.dt * np.arange(8)
    assert (means - means[0]).numpy() == pytest.approx(np.sin(60 * times) / 60, abs=3e-4)


def test_the_coarse_step_suits_the_test_conditions():
    rates = {"pde.linear": [], "pde.reaction": [0, "k"], "data.conditions.k": -1, "data.test.conditions.k": -80}
    assert rmse(simulate(HEAT | rates | {"data.dt": 0.1}, snapshots=8), "baseline") < 1e-4


def test_starts_keep_their_wavelengths_on_a_longer_domain():
    longer = HEAT | {"data.dt": 0.1, "evaluation.domain_factor": 4}
    energy = torch.fft.rfft(simulate(longer, snapshots=8).data().snapshots[:, 0, 0]).abs().mean(0)
    assert int((energy > 1e-3).nonzero().max()) == 8
    del longer["+data.initial_condition.modes"]
    with pytest.raises(closure.SetupError, match="stretches with the domain"):
        simulate(longer | {"data.initial_condition._target_": "closure.RandomSeries"}, snapshots=8)
