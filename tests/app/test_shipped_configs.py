"""Every shipped config composes, and trains."""

import math
import re

import pytest
import torch
from app_support import SMALL_DATA, SMALL_WORK, composed, options

import closure
from closure import checkpoints
from closure.app import CONFIG_DIR
from closure.app.build import checks, equations
from closure.app.cli.help import keys_page
from closure.app.resolve import outline
from closure.app.resolve.pending import provisional
from closure.app.run.job import run_job

FINE_CELLS = 256
# The mean loss of the first two updates under protocol=thesis, at the small size, as release 0.1 gives it.
FIRST_LOSSES = {
    "burgers_closure": 0.0004006822,
    "burgers_direct": 0.1541802,
    "burgers_discrete": 4.255547e-05,
    "burgers_energy": 0.1772422 * 5 / 2,  # that mean also had three channels of conditions, with no error
    "kdv_energy": 0.8293059,
    "ks_derivative": 0.01477908,
    "ks_dto": 0.0005797065,
    "ks_otd": 0.0009380475,
    "ks_spectral_penalty": 0.1142562,
    "l96_anode": 0.007963543,
    "l96_delay": 0.006999247,
    "l96_memoryless": 0.00761501,
}


def train(overrides, cache, folder):
    settings = composed([*overrides, *SMALL_DATA, *SMALL_WORK, cache, "training.max_updates=2"])
    smaller = {"data.fine.cells": FINE_CELLS} if settings.data.fine.cells % FINE_CELLS == 0 else {}
    return run_job(settings.replacing(smaller | {"data.shifts": min(settings.data.shifts, 2)}), folder)


def protocols(experiment):
    recipe = re.search(r"/recipe: (\w+)/", (CONFIG_DIR / "experiment" / f"{experiment}.yaml").read_text("utf-8"))[1]
    return options(f"recipe/{recipe}")


# These need a file or a flow, and have tests of their own.
TESTED_APART = ("own_data", "kolmogorov", "kolmogorov_energy", "flow", "skew_symmetric", "leith", "backscatter")
TESTED_APART += ("dynamic_smagorinsky", "gradient_model", "exponential_filter", "constants")
TESTED_APART += ("kolmogorov_best", "kolmogorov_memoryless", "qg_eddy", "waves", "flow_wide", "flow_relative")


@pytest.mark.parametrize(
    ("experiment", "protocol"),
    [(name, protocol) for name in options("experiment") if name not in TESTED_APART for protocol in protocols(name)],
)
def test_experiment_is_valid_at_full_size_and_trains(experiment, protocol, cache, tmp_path):
    overrides = [f"+experiment={experiment}", f"protocol={protocol}"]
    checks.checked_model(provisional(outline(composed([*overrides, cache]), [])))
    result = train(overrides, cache, tmp_path)
    assert (result["status"], result["updates"], result["protocol"]) == ("finished", 2, protocol)
    assert {"training", "evaluation"} <= set(result["route"]) and set(result["route"].values()) == {"kernels"}
    if protocol == "thesis":
        row = checkpoints.load(tmp_path / "resume.pt")["trainer"]["progress"]["history"][-1]
        tolerance = 1e-3 if experiment == "burgers_energy" else 1e-4  # whose inflow is now interpolated
        assert row["loss"] == pytest.approx(FIRST_LOSSES[experiment], rel=tolerance)


@pytest.mark.parametrize(
    "choice",
    [
        f"{group}={name}"
        for group in ("model", "gradient", "training", "network")
        for name in options(group)
        if name not in TESTED_APART
    ],
)
def test_group_option_trains(choice, cache, tmp_path):
    needs = ["solver=dopri5"] * ("backsolve" in choice) + ["model=recurrent"] * ("gru" in choice)
    needs += ["network.hidden=[4,4]"] * ("unet" in choice)  # 18 cells can be halved once
    result = train(["+experiment=l96_memoryless", choice, *needs], cache, tmp_path)
    assert (result["status"], result["updates"], result["skipped_updates"]) == ("finished", 2, 0)


@pytest.mark.parametrize("name", sorted(set(options("solver")) - {"auto"}))
def test_solver_option_solves_a_decay(name):
    solver, grid = equations.solver(provisional(composed([f"solver={name}"]))), closure.Grid(4, 1.0)
    u = torch.ones(1, 1, 4, dtype=torch.float64)
    end = solver.bind(closure.CustomEquation(grid, [-0.5], reaction=[0, -0.5]), 0.01)(u.new_zeros(1, 1, 1), u)
    torch.testing.assert_close(end, math.exp(-0.01) * u, rtol=1e-4, atol=0)


@pytest.mark.slow
def test_the_small_burgers_closure_reaches_the_published_error(cache, tmp_path):
    """The published error is 0.026. A single start from this seed ends in a local minimum, at 0.031."""
    overrides = ["+experiment=burgers_closure", "network=small", "data.test.trajectories=32"]
    result = run_job(composed([*overrides, "figures=false", "device=cpu", cache]), tmp_path)
    assert result["test"]["rmse"]["value"] < 0.026 and result["route"]["training"] == "kernels"


def test_the_page_of_keys_is_that_of_the_schema():
    page = CONFIG_DIR.parent / "docs" / "keys.md"
    if not page.exists():
        pytest.skip("the docs are not installed")
    assert page.read_text("utf-8") == keys_page(), "Run: python scripts/write_keys_page.py"
