"""The data that a closure is trained and scored on is the solution of the user's problem."""

import json
import shutil

import h5py
import numpy as np
import pytest
import torch
import yaml
from app_support import composed, metrics
from own_problems import PHASES, WAVES, T, X, in_empty_folder, rmse, simulate, train_on

import closure
from closure.data.filters import FILTERS

pytestmark = in_empty_folder
TABLE = np.linspace(0, 20, 20001)


class Forced(closure.Equation):
    """u_t = -u / 2 + sin t, with the forcing written in one of several ways."""

    def __init__(self, grid, way):
        super().__init__(grid, closure.Linear(grid, -0.5 + 0 * grid.wavenumbers()))
        self.way = way

    def explicit(self, t, u):
        if self.way == "table":
            return torch.as_tensor(np.interp(t.numpy(), TABLE, np.sin(TABLE))).to(u) * torch.ones_like(u)
        return (np.sin(t) if self.way == "numpy" else t.sin()) * torch.ones_like(u)


@pytest.mark.filterwarnings("ignore:__array_wrap__")
@pytest.mark.parametrize("accelerate", ["auto", False])
@pytest.mark.parametrize("way", ["torch", "numpy", "table"])
def test_a_forcing_reaches_the_data_however_it_is_written(way, accelerate):
    settings = {"pde": "own", "pde._target_": Forced, "+pde.way": way, "pde.cells": 8, "data.dt": 0.1}
    run = simulate(settings | {"accelerate": accelerate}, snapshots=81)
    t = np.arange(81) / 10
    exact = 0.4 * np.sin(t) - 0.8 * np.cos(t) + 0.8 * np.exp(-t / 2)
    np.testing.assert_allclose(run.data().snapshots.mean((0, 2, 3)), exact, atol=1e-5)
    assert run.metrics["route"]["data"] == ("kernels" if way == "torch" and accelerate else "plain")
    assert accelerate or set(run.metrics["route"].values()) == {"plain"}
    if accelerate and way != "torch":
        assert "test_reference_data.py" in run.metrics["route_reasons"]["data"]


def two_modes(equation, generator):
    x = 2 * np.pi * equation.grid.centres().numpy() / equation.grid.domain_extent[0]
    return (np.sin(x + generator.uniform(0, 6)) + 0.5 * np.sin(2 * x + generator.uniform(0, 6)))[None]


SHOCKS = {"pde": "custom", "pde.linear": [0, 0, 0.008], "pde.convection": 1, "pde.cells": 8, "pde.domain_extent": 8}
SHOCKS |= {"data.initial_condition._target_": two_modes, "data.dt": 0.1}


def test_the_fine_grid_is_refined_until_it_has_converged():
    default, converged, first = (simulate(SHOCKS | {"data.fine.cells": cells}) for cells in ("auto", 1024, 64))
    truth = converged.data().snapshots
    error, first_error = ((run.data().snapshots - truth).norm() / truth.norm() for run in (default, first))
    assert error < 0.005 < first_error / 4 and default.settings["data"]["fine"]["cells"] < 1024


def test_chaos_does_not_pass_for_a_lack_of_resolution():
    settings = {"pde": "custom", "pde.linear": [0, 0, -1, 0, -1], "pde.convection": 1, "pde.cells": 24}
    run = simulate(settings | {"pde.domain_extent": 32, "data.dt": 1.0}, snapshots=150)
    assert run.settings["data"]["fine"]["cells"] == 8 * 24


def test_an_equation_that_no_grid_resolves_is_refused(monkeypatch):
    monkeypatch.setattr("closure.calibration.reference.MOST_CELLS", {1: 128})
    with pytest.raises(closure.SetupError, match=r"does not converge.*data\.fine\.cells"):
        simulate(SHOCKS | {"pde.linear": []})


def test_the_reference_of_an_evaluation_follows_the_equation(cli):
    run = simulate(SHOCKS | {"pde.linear": [0, 0, 0.1]})

    def evaluated(*changes):
        folder = run.folder.with_name(changes[0][:9])
        outcome = cli("evaluate", f"run={run.folder}", "trust_code=true", f"hydra.run.dir={folder}", *changes)
        assert outcome.code == 0, outcome.err
        return yaml.safe_load((folder / "config.yaml").read_bytes())["data"]["fine"], metrics(folder)

    cells = run.settings["data"]["fine"]["cells"]
    fine, _ = evaluated("pde.cells=32", "pde.domain_extent=32")
    assert (fine["cells"], fine["domain_extent"]) == (4 * cells, 32)
    fine, found = evaluated("pde.linear=[0,0,0.008]")
    assert fine["linear"] == [0, 0, 0.008] and fine["cells"] > cells
    assert found["baseline"]["rmse"]["value"] == pytest.approx(rmse(simulate(SHOCKS), "baseline"), rel=0.05)


@pytest.mark.parametrize(("extent", "cells"), [(64, 1024), (22, 1024), (256, 4096), (100, 1664)])
def test_a_shipped_reference_keeps_its_spacing_on_a_longer_domain(extent, cells):
    assert composed(["+experiment=ks_dto", f"pde.domain_extent={extent}"]).data.fine.cells == cells


class Heated(closure.Equation):
    """u_t = sin(pi t) cos(x), which is the same everywhere at whole times. With a `pulse`, only near t = 2."""

    def __init__(self, grid, pulse=False):
        super().__init__(grid)
        self.pulse = pulse

    def explicit(self, t, u):
        strength = torch.where((t - 2).abs() < 0.1, 1e-3, 0.0) if self.pulse else torch.sin(torch.pi * t)
        return strength.to(u) * self.grid.centres().to(u).cos() + 0 * u


def heated(x):
    return np.sin(x + np.arange(6)[:, None, None]) + (1 - np.cos(np.pi * T))[:, None] / np.pi * np.cos(x)


HEATED = {"pde": "own", "pde._target_": Heated, "pde.cells": 8}


@pytest.mark.parametrize("pulse", [False, True])
def test_data_is_neither_shifted_nor_mirrored_if_the_equation_ever_depends_on_position(pulse):
    arrays, settings = {"u": heated(X)}, HEATED | {"+pde.pulse": pulse, "data.max_residual": None}
    assert train_on(arrays, settings, updates=1).settings["data"]["shifts"] == 1
    for key, value in (("data.shifts", 2), ("training.mirror", True)):
        with pytest.raises(closure.SetupError, match=key):
            train_on(arrays, settings | {key: value})
    assert train_on({"u": WAVES}, {"pde.cells": 8}, updates=1).settings["data"]["shifts"] == 4


@pytest.mark.parametrize("first", [0.0, -np.pi, np.pi / 32])
@pytest.mark.parametrize("name", sorted(FILTERS.keys() - {"face_average"}))
def test_coarse_points_of_a_file_are_where_the_equation_takes_them(name, first):
    run = train_on({"u": heated(first + X), "x": first + X}, HEATED | {"data.filter": name}, updates=1)
    assert_in_phase(run, run.data("train").snapshots[0, 10, 0] - run.data("train").snapshots[0, 0, 0])


@pytest.mark.parametrize("name", sorted(FILTERS.keys() - {"face_average"}))
def test_coarse_points_of_generated_data_are_where_the_equation_takes_them(name):
    run = simulate(HEATED | {"pde.domain_extent": 2 * np.pi, "data.filter": name, "data.dt": 0.1})
    assert_in_phase(run, run.data().snapshots[0, 10, 0] - run.data().snapshots[0, 0, 0])


def assert_in_phase(run, change):
    """A filter may damp cos(x), but not move it."""
    x = run.grid.centres()
    torch.testing.assert_close(change.double() / change.norm(), x.cos() / x.cos().norm(), atol=1e-5, rtol=0)
    with h5py.File(run.folder / "forecasts.h5") as file:
        np.testing.assert_allclose(file["x"], x)


def lorenz96(noise):
    equation = closure.Lorenz96(closure.Grid(20, 20.0), 8)
    model = closure.ContinuousModel(equation, closure.FixedSolver(closure.RungeKutta("RK4"), 0.01), 0.05)
    u = closure.Simulation(model, closure.WhiteNoise(), lambda u: u, 60).run([0], 1, 200).snapshots[0, :, 0].numpy()
    return u + noise * np.random.default_rng(0).normal(size=u.shape)


@pytest.mark.parametrize(("speed", "noise"), [(1.2, 0), (0.9, 0), (1.03, 0), (1.2, 0.05)])
def test_data_with_another_clock_is_refused_with_the_factor(speed, noise):
    arrays, settings = {"u": lorenz96(noise), "x": np.arange(20)}, {"pde": "lorenz96", "pde.forcing": 8}
    train_on(arrays | {"t": 0.05 * np.arange(200)}, settings, updates=1)
    with pytest.raises(closure.SetupError, match="times as fast") as refusal:
        train_on(arrays | {"t": 0.05 / speed * np.arange(200)}, settings)
    assert float(str(refusal.value).split("changes ")[1].split()[0]) == pytest.approx(speed, abs=0.015)


@pytest.mark.parametrize("case", ["noise", "test data", "one field"])
def test_a_wrong_clock_is_found_behind_noise_or_in_a_part_of_the_data(case):
    def waves(speed):
        return np.sin(X - speed * T[:, None] + PHASES) + 0.5 * np.sin(2 * (X - speed * T[:, None]) + 3 * PHASES)

    def arrays(speed):
        noise = 0.015 * np.random.default_rng(0).normal(size=WAVES.shape)
        if case == "one field":
            return {"p": WAVES, "q": 1e-5 * waves(speed)}
        return {"p": waves(speed) + noise if case == "noise" else np.concatenate([WAVES[:5], waves(speed)[5:]])}

    settings = {"pde": "own", "pde._target_": TwoAdvected if case == "one field" else Advected}
    settings["data.variable"] = list(arrays(1))
    train_on(arrays(1), settings, updates=1)
    with pytest.raises(closure.SetupError, match=r"changes 1.1\d? times as fast"):
        train_on(arrays(1.12), settings)


class Advected(closure.Equation):
    def __init__(self, grid):
        super().__init__(grid, closure.Linear(grid, -1j * grid.wavenumbers()))

    def explicit(self, t, u):
        return 0 * u


class TwoAdvected(Advected):
    channels = 2


FORCINGS = {
    "top hat": (lambda t: ((t > 1.26) & (t < 1.49)).to(t) / 0.23, 1),
    "pulse": (lambda t: (-(((t - 1.13) / 0.02) ** 2)).exp() / (0.02 * np.pi**0.5), 1),
    "tide": (lambda t: 0.1 * (8 * torch.pi * t).cos(), 0),
}


class Kicked(closure.Equation):
    def __init__(self, grid, forcing):
        super().__init__(grid)
        self.forcing = FORCINGS[forcing][0]

    def explicit(self, t, u):
        return self.forcing(t) + 0 * u


@pytest.mark.parametrize("forcing", FORCINGS)
@pytest.mark.slow
def test_steps_follow_a_forcing_that_round_times_miss(forcing):
    settings = {"pde": "own", "pde._target_": Kicked, "+pde.forcing": forcing, "pde.cells": 8, "data.dt": 1.0}
    run = simulate(settings | {"evaluation.steps": 2, "training.unroll": 1}, snapshots=3, updates=1)
    assert run.data().snapshots[:, -1].mean() == pytest.approx(FORCINGS[forcing][1], abs=0.01)
    assert rmse(run, "baseline") < 0.01


def rarely_steep(equation, generator):
    is_last_of_the_tests = generator.bit_generator.seed_seq.entropy == [0, 2, 7]
    return two_modes(equation, generator) * (1 if is_last_of_the_tests else 0.01)


def test_the_hardest_trajectory_of_any_split_decides_the_grid():
    settings = SHOCKS | {"data.initial_condition._target_": rarely_steep, "data.test.trajectories": 8}
    default, converged = (simulate(settings | {"data.fine.cells": cells}) for cells in ("auto", 1024))
    truth = converged.data().snapshots
    assert default.data("train").snapshots.abs().max() < 0.1 < truth.abs().max()
    assert (default.data().snapshots - truth).norm() < 0.007 * truth.norm()


def test_a_fast_decay_needs_no_finer_grid():
    run = simulate(SHOCKS | {"pde.linear": [0, 0, 0.1], "pde.convection": 0, "pde.reaction": [0, -25]})
    assert run.settings["data"]["fine"]["cells"] == 64


def test_an_evaluation_on_a_faster_equation_gets_a_shorter_step(cli):
    run = simulate(SHOCKS | {"pde.linear": [0, 0, 0.1], "pde.convection": 0})
    assert (
        cli("evaluate", f"run={run.folder}", "trust_code=true", "pde.reaction=[0,-12]", "hydra.run.dir=new").code == 0
    )
    assert closure.load("new", trust_code=True).settings["solver"]["step"] < run.settings["solver"]["step"]


class Decay(closure.Equation):
    def __init__(self, grid, rate=1.0):
        super().__init__(grid, closure.Linear(grid, -rate + 0 * grid.wavenumbers()))

    def explicit(self, t, u):
        return 0 * u


@pytest.mark.parametrize(
    ("typed", "rate"),
    [
        ("evaluate run=first +pde.rate=3", 3),
        ("train init=first +pde={rate:3}", 3),
        ("evaluate run=first +pde.rate=3 +data.fine.rate=2", 2),
    ],
)
def test_the_reference_follows_an_argument_that_was_left_at_its_default(typed, rate, cli):
    settings = {"pde": "own", "pde._target_": Decay, "pde.cells": 8, "data.dt": 0.1, "hydra.run.dir": "first"}
    simulate(settings | {"data.fine.cells": 16})
    outcome = cli(*typed.split(), "trust_code=true", "hydra.run.dir=new")
    assert outcome.code == 0, outcome.err
    u = closure.load("new", trust_code=True).data().snapshots
    np.testing.assert_allclose(u[:, 1], np.exp(-0.1 * rate) * u[:, 0], atol=1e-6)


def test_the_fine_and_the_coarse_runs_of_a_climate_share_a_clock():
    settings = {"pde": "own", "pde._target_": Forced, "+pde.way": "torch", "pde.cells": 8, "data.fine.cells": 16}
    settings |= {"data.dt": 0.5, "data.early_spin_up": 31, "data.spin_up": 8, "accelerate": False}
    settings |= {"evaluation.diagnostics": ["climate"], "evaluation.climate_runs": 1, "evaluation.long_run_steps": 4}
    curves = json.loads((simulate(settings).folder / "diagnostics.json").read_bytes())["climate"]["curves"]
    t = 0.5 * (8 + 3) - 0.5 * np.arange(4)
    for label in ("reference", "no network"):
        (values,) = curves[label]["distribution"].values()
        assert np.mean(values) == pytest.approx(np.mean(0.4 * np.sin(t) - 0.8 * np.cos(t)), abs=0.01)


def with_a_mean(equation, generator):
    return 0.5 + two_modes(equation, generator)


def test_a_mirrored_flux_keeps_its_symmetry_on_data_with_a_mean():
    settings = {"data.initial_condition._target_": with_a_mean, "data.fine.cells": 32, "network": "mirrored_flux"}
    run = simulate(SHOCKS | settings | {"network.width": 4})
    u = run.data().snapshots[:, 3]
    torch.testing.assert_close(-run.term(-u.flip(-1)).flip(-1), run.term(u))


def test_a_run_without_acceleration_never_reaches_the_accelerator(monkeypatch):
    monkeypatch.setattr(closure.Accelerator, "_scan", None)
    run = simulate({"pde": "own", "pde._target_": Forced, "+pde.way": "torch", "pde.cells": 8, "accelerate": False})
    shutil.rmtree("data")
    assert run.forecast(run.data().snapshots[:, :1], 200).isfinite().all()
