"""Rescaling a field, space or time, or moving a field's zero or the clock's, changes nothing but rounding."""

import json

import numpy as np
import pytest
import torch
from own_problems import WAVES, T, X, in_empty_folder, ratio, rmse, simulate, train_network, train_on
from torch import nn

import closure
from closure.reporting.run_summary import verdict

pytestmark = in_empty_folder
SLOWER = {"pde": "custom", "pde.cells": 16, "data.max_residual": None}


def advection(field=1.0, space=1.0, time=1.0, mean=0.0, settings=()):
    """The equation has four fifths of the true speed, and a nonlinear term that the data lacks."""
    speed = space / time
    equation = {"pde.linear": [0, -0.8 * speed], "pde.convection": 0 if mean else 0.1 * speed / field}
    arrays = {"u": mean + field * WAVES, "x": space * X, "t": time * T}
    return train_on(arrays, SLOWER | equation | dict(settings))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"training.optimiser": "adam"},
        {"training": "derivative"},
        {"training.input_noise": 0.01},
        {"model": "anode", "model.warmup": 3},
        {"model": "recurrent", "network": "gru", "model.warmup": 3, "training.optimiser": "adam"},
        {"model": "direct", "training.optimiser": "adam"},
        {"network": "with_rate", "training.optimiser": "adam"},
        {"network": "energy_dissipating", "training.optimiser": "adam"},
        {"solver": "tsit5", "solver.adaptive": True},
    ],
    ids=str,
)
def test_other_units_give_the_same_error_ratio(settings):
    usual, other = advection(settings=settings), advection(3e-7, 7e3, 60.0, settings=settings)
    assert other.settings["dtype"] == "float32"
    assert ratio(other) == pytest.approx(ratio(usual), rel=0.03)
    assert rmse(other, "baseline") == pytest.approx(3e-7 * rmse(usual, "baseline"), rel=1e-3)


def test_units_near_the_limits_of_float32_train_too():
    ratios = [ratio(advection(field)) for field in (1, 1e-25, 1e12)]
    assert ratios[0] < 0.7 and ratios == pytest.approx([ratios[0]] * 3, rel=0.02)


@pytest.mark.parametrize(
    "settings", [{}, {"model": "defects"}, {"model": "direct"}, {"solver": "tsit5", "solver.adaptive": True}], ids=str
)
def test_a_large_mean_loses_nothing(settings):
    runs = [advection(0.01, mean=mean, settings=settings | {"evaluation.lyapunov_time": 1}) for mean in (1e-9, 1e5)]
    assert [run.settings["dtype"] for run in runs] == ["float32", "float64"]
    assert settings == {"model": "direct"} or ratio(runs[0]) < 0.5
    assert ratio(runs[1]) == pytest.approx(ratio(runs[0]), rel=0.05)
    assert runs[0].metrics["baseline"]["vpt"] == runs[1].metrics["baseline"]["vpt"]


def test_float32_is_refused_where_it_would_ruin_the_run():
    with pytest.raises(closure.SetupError, match="dtype=float64"):
        advection(0.01, mean=1e5, settings={"dtype": "float32"})


def test_each_of_two_unequal_fields_gains_and_has_its_own_score():
    runs = [
        train_on(
            {"p": big * WAVES, "q": small * np.roll(WAVES, 5, 0)},
            {"data.variable": ["p", "q"], "figures": big > 1, "evaluation.diagnostics": ["balance", "long_run"]}
            | {"evaluation.long_run_steps": 5},
            updates=100,
        )
        for big, small in ((1, 1), (1e3, 1e-3))
    ]
    assert rmse(runs[1]) == pytest.approx(rmse(runs[0]), rel=0.02)
    found = [json.loads((run.folder / "diagnostics.json").read_bytes()) for run in runs]
    assert found[1]["long_run"]["spectrum_error"] == pytest.approx(found[0]["long_run"]["spectrum_error"], rel=0.1)
    drifts = [x["balance"]["energy_drift"]["value"] for x in found]
    assert drifts[1] == pytest.approx(drifts[0], rel=0.1)
    run = runs[1]
    windows = run.data().windows(5, run.settings["evaluation"]["window_stride"]).snapshots
    errors = (run.forecast(windows[:, :1], 4) - windows[:, 1:]).square().mean((0, 1, 3)).sqrt()
    for name, error in zip("pq", errors.tolist(), strict=True):
        ours, theirs = (run.metrics[part]["fields"][name]["rmse"]["value"] for part in ("test", "baseline"))
        assert ours == pytest.approx(error, rel=1e-4) and ours < 0.7 * theirs


def test_the_summary_names_a_field_that_the_closure_makes_worse():
    def scores(pooled, **fields):
        by_field = {name: {"rmse": {"value": value}} for name, value in fields.items()}
        return {"vpt": {"value": None}, "rmse": {"value": pooled}, "fields": by_field}

    capped = {"vpt": {"value": 5.0, "censored": 1}}
    assert not verdict({"test": scores(1) | capped, "baseline": scores(2) | capped})
    assert verdict({"test": scores(1, p=1, q=3), "baseline": scores(2, p=2, q=2)}).endswith("no network in q.")


class Layers(nn.Module):
    def __init__(self, size=None):
        super().__init__()
        self.size = size
        convolution = nn.Conv1d(1, 4, 3, padding=1, padding_mode="circular")
        self.layers = nn.Sequential(convolution, nn.Tanh(), nn.Conv1d(4, 1, 1))

    def forward(self, u):
        return self.layers(u) * (self.size or 1)


class Speed(nn.Module):
    def __init__(self, grid):
        super().__init__()
        self.derivative, self.speed = closure.Linear(grid, 1j * grid.wavenumbers()), nn.Parameter(torch.tensor(0.0))

    def forward(self, u):
        return -self.speed * self.derivative(u)


def test_a_network_of_the_users_own_gets_standard_units_and_exports_physical_ones():
    runs = [train_network(Layers, {"u": size * (2 + WAVES), "t": T / size}, updates=300) for size in (1, 1e-4)]
    assert ratio(runs[0]) < 0.3 and ratio(runs[1]) == pytest.approx(ratio(runs[0]), rel=0.05)
    runs[1].export("term.pt2", "closure")
    u = runs[1].data().snapshots[:, 0]
    expected = runs[1].model.equation.learned(None, u)
    torch.testing.assert_close(torch.export.load("term.pt2").module()(u), expected, rtol=1e-5, atol=1e-14)


def test_a_formula_keeps_the_meaning_of_its_constants():
    run = train_network(Speed, {"u": 1e-6 * WAVES, "x": 2 * X}, {"training.learning_rate": 0.1}, updates=300)
    assert run.model.equation.network.speed.item() == pytest.approx(2, abs=0.01)


def test_a_network_that_asks_for_a_scale_gets_it_under_any_name():
    run = train_network(Layers, {"u": 5 * WAVES}, arguments="size: ${scaling.output_scale}", updates=1)
    assert run.model.equation.network.size == pytest.approx(5, rel=0.05) and not run.settings["units"]["network"]


class Swallowing(Layers):
    def __init__(self, **unused):
        super().__init__()


@pytest.mark.parametrize(
    ("settings", "standard"),
    [
        ({"network._target_": Swallowing}, True),
        ({"network.output_scale": 0.5}, False),
        ({"network": "smagorinsky"}, False),
        ({"units.scale": None}, False),
    ],
)
def test_which_networks_get_standard_units(settings, standard):
    assert train_on({"u": WAVES}, settings, updates=1).settings["units"]["network"] is standard


class Daily(closure.Equation):
    def explicit(self, t, u):
        return 2 * torch.pi * torch.cos(2 * torch.pi * t) + 0 * u


def test_a_late_clock_loses_nothing():
    t = np.arange(73) / 24
    u = np.sin(2 * np.pi * t)[:, None] + np.sin(X + 1)
    for start in (2_460_000, 45_000, 0):
        run = train_on({"u": u, "t": start + t}, {"pde": "own", "pde._target_": Daily}, updates=1)
        assert rmse(run, "baseline") < 1e-6
    assert run.settings["dtype"] == "float32"
    late, early = (run.forecast(u[None, :1, None], 5, time) for time in (2_460_000, 0))
    torch.testing.assert_close(late, early)
    assert {parameter.dtype for parameter in run.model.parameters()} == {torch.float32}


def test_a_late_clock_that_the_equation_never_reads_keeps_float32():
    assert train_on({"u": WAVES, "t": 45_000 + T}, updates=1).settings["dtype"] == "float32"


class TwoFlows(closure.Equation):
    """Burgers' equation twice, the second with ten times the speed and in another unit."""

    channels = 2

    def __init__(self, grid, unit=1.0):
        super().__init__(grid, closure.Linear(grid, -0.3 * grid.wavenumbers() ** 2))
        self.derivative = closure.Linear(grid, 1j * grid.wavenumbers())
        self.speeds = torch.tensor([[1.0], [10 / unit]], dtype=torch.float64)

    def explicit(self, t, u):
        return -self.speeds.to(u) * self.derivative(u * u) / 2


def two_waves(equation, generator):
    return closure.RandomWaves(2, 0.2)(equation, generator) * [[1], [10 / float(equation.speeds[1])]]


def test_generated_data_gets_the_same_steps_and_grid_in_any_units():
    def chosen(unit):
        settings = {"pde": "own", "pde._target_": TwoFlows, "+pde.unit": unit, "pde.cells": 8, "pde.domain_extent": 8}
        run = simulate(settings | {"data.initial_condition._target_": two_waves}, snapshots=12)
        data = run.settings["data"]
        return data["dt"], data["solver"]["step"], data["fine"]["cells"], run.settings["solver"]["step"]

    assert chosen(1e-8) == chosen(1.0)
