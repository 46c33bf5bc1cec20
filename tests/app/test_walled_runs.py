"""Runs between walls, from generated data and from files."""

import numpy as np
import pytest
import torch

import closure
from closure.data.readers import data_file

HEAT = ["pde=custom", "pde.linear=[0,0,0.1]", "pde.cells=16"]
SHORT = ["training.updates=1", "accelerate=false", "figures=false", "device=cpu", "hydra.run.dir=run"]
TIMES = np.linspace(0, 0.5, 11)


def heat(x, t):
    """Solutions as (trajectory, time, x) with u = 1 at x = 2 and du/dx = 0.5 at x = 3."""
    k = np.pi * np.array([0.5, 1.5])
    amplitudes = np.random.default_rng(0).normal(size=(5, 1, 2)) * np.exp(-0.1 * np.outer(t, k**2))
    return 1 + 0.5 * (x - 2) + amplitudes @ np.sin(np.outer(k, x - 2))


def save(folder, x):
    np.savez(folder / "heat.npz", u=heat(x, TIMES), x=x, t=TIMES)
    return folder / "heat.npz"


CENTRES = 2 + (np.arange(64) + 0.5) / 64
POINTS = {"nodes": np.linspace(2, 3, 65), "falling nodes": np.linspace(3, 2, 65), "centres": CENTRES}
WALLS = ["pde.boundary=[dirichlet,neumann]", "pde.wall_values=[1,0.5]"]


@pytest.mark.parametrize("points", POINTS)
def test_points_on_the_walls_and_centres_give_the_same_cells(points, tmp_path):
    with data_file(save(tmp_path, POINTS[points]), has_walls=True) as file:
        assert (file.shape, file.domain_extent, file.first_point) == ((64,), (1.0,), [CENTRES[0]])
        found = file.load(file.trajectories, file.times, 0.05).snapshots[:, :, 0]
    np.testing.assert_allclose(found, heat(CENTRES, TIMES), atol=1e-5)


@pytest.mark.parametrize(
    ("points", "arguments", "message"),
    [
        (CENTRES, [], "set pde.boundary=dirichlet"),
        (CENTRES, [WALLS[0]], "does not have u = 0.0 at the left wall"),
        (CENTRES, [WALLS[0], "pde.wall_values=[1,-0.5]"], "du/dx = -0.5 at the right wall"),
        (CENTRES, [*WALLS, "data.endpoint=true"], "does not have u = 1 at the left wall"),
        (POINTS["nodes"][1:-1], WALLS, "Nothing in the file tells where the walls are"),
    ],
)
def test_a_file_with_other_walls_is_refused(points, arguments, message, cli, tmp_path):
    outcome = cli("inspect", save(tmp_path, points), *HEAT, *arguments)
    assert outcome.code == 2 and message in outcome.err, outcome


def test_a_file_is_filtered_to_cells_between_its_walls(cli, tmp_path):
    path = save(tmp_path, POINTS["nodes"]).name
    outcome = cli("train", "+experiment=own_data", f"data.path={path}", *HEAT, *WALLS, *SHORT, "data.filter=subsample")
    assert outcome.code == 0, outcome
    trained = closure.load("run")
    expected = heat(2 + (np.arange(16) + 0.5) / 16, TIMES)[-1]
    np.testing.assert_allclose(trained.data("test").snapshots[-1, :, 0], expected, atol=3e-4)
    assert trained.metrics["baseline"]["rmse"]["value"] < 3e-4


def test_generated_data_follows_a_wall_value_that_changes(cli):
    sizes = [f"data.{x}={{trajectories:2,snapshots:6}}" for x in ("train", "validation", "test")]
    signal = "+data.conditions={left:{_target_:closure.RandomSignal,frequency:5}}"
    start = ["+data.initial_condition.modes=1", "+data.initial_condition.peak=0.2", "data.fine.cells=32"]
    walls = ["pde.domain_extent=1", "pde.boundary=dirichlet", "pde.wall_values=[left,0]"]
    outcome = cli("train", *HEAT, *walls, signal, *start, *sizes, *SHORT)
    assert outcome.code == 0, outcome
    test = closure.load("run").data("test")
    at_wall = 1.5 * test.snapshots[:, :, 0, 0] - 0.5 * test.snapshots[:, :, 0, 1]
    torch.testing.assert_close(at_wall, test.conditions["left"][:, :, 0, 0].to(at_wall), rtol=0, atol=0.05)
