"""Our equations and solvers against other people's solutions, and our data solvers against the thesis's."""

import math
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from library_cases import SCHEMES, relative_error, times
from scipy.io import loadmat
from scipy.signal import resample

from closure.data import RandomWaves, block_average
from closure.equations import Burgers, KuramotoSivashinsky
from closure.grid import Grid
from closure.models import ContinuousModel
from closure.rollout import rollout
from closure.solvers import AdaptiveSolver, FixedSolver

CONFIGS = Path(__file__).parents[2] / "configs" / "data"


def public_snapshots(reference_dir, name):
    """(time, cell)"""
    return np.ascontiguousarray(loadmat(reference_dir / "public-data" / name)["usol"].real.T)


@torch.no_grad()
def tracking_error(equation, solver, dt, snapshots, starts, steps):
    """The largest relative error of any snapshot of the forecasts from `starts`."""
    windows = torch.from_numpy(np.stack([snapshots[start : start + steps + 1, None] for start in starts]))
    forecast = rollout(ContinuousModel(equation, solver, dt), windows[:, :1], steps)
    return float(((forecast - windows[:, 1:]).norm(dim=-1) / windows[:, 1:].norm(dim=-1)).max())


@pytest.mark.parametrize("name", ["ETDRK4", "KenCarp47-linear"])
def test_spectral_ks_tracks_the_deephpms_solution(reference_dir, name):
    # The file repeats the end point of its periodic domain.
    snapshots = public_snapshots(reference_dir, "deephpms_KS_chaotic.mat")[:, :-1]
    equation = KuramotoSivashinsky(Grid(511, 32 * math.pi), "spectral")
    error = tracking_error(equation, FixedSolver(SCHEMES[name], 0.05), 0.4, snapshots, (0, 100, 225), 25)
    assert error < 1e-4


def test_finite_volume_ks_converges_to_the_deephpms_solution_at_order_2(reference_dir):
    snapshots, errors = public_snapshots(reference_dir, "deephpms_KS_chaotic.mat")[:, :-1], []
    for cells in (512, 1024):
        equation, fine = KuramotoSivashinsky(Grid(cells, 32 * math.pi)), resample(snapshots, cells, axis=1)
        errors.append(tracking_error(equation, FixedSolver(SCHEMES["ETDRK4"], 0.1), 0.4, fine, (100, 225), 10))
    assert math.log2(errors[0] / errors[1]) == pytest.approx(2, abs=0.3)
    assert errors[1] < 1e-2


def test_burgers_converges_to_the_deephpms_solution_at_order_1(reference_dir):
    snapshots, errors = public_snapshots(reference_dir, "deephpms_burgers_sine.mat"), []
    for cells in (1024, 2048):
        equation, fine = Burgers(Grid(cells, 16.0), 0.1), resample(snapshots, cells, axis=1)
        errors.append(tracking_error(equation, FixedSolver(SCHEMES["ETDRK4"], 0.01), 0.05, fine, (0, 80, 160), 40))
    assert math.log2(errors[0] / errors[1]) == pytest.approx(1, abs=0.3)
    assert errors[1] < 1e-2


def data_solver(name):
    spec = yaml.safe_load((CONFIGS / f"{name}.yaml").read_text())["solver"]
    return FixedSolver(SCHEMES[spec["method"].upper()], spec["step"])


def random_waves(equation):
    return torch.from_numpy(RandomWaves()(equation, np.random.default_rng(0)))[None]


@torch.no_grad()
def test_ks_data_solver_agrees_with_rodas4p():
    equation, t = KuramotoSivashinsky(Grid(1024, 64.0)), times(0)
    u = data_solver("ks").bind(equation, 16.0)(t, random_waves(equation))
    ours, theirs = (
        solver.bind(equation, 1.0)(t, u) for solver in (data_solver("ks"), FixedSolver(SCHEMES["Rodas4P"], 1 / 8))
    )
    error = relative_error(block_average(ours, [128]), block_average(theirs, [128]))
    assert error < 1e-5


@torch.no_grad()
def test_burgers_data_solver_agrees_with_adaptive_tsit5_once_shocks_have_formed():
    equation, t, span = Burgers(Grid(4096, 1.0), 5e-4), times(0), 1 / 32
    u = random_waves(equation)
    ours = data_solver("burgers").bind(equation, span)(t.float(), u.float()).double()
    theirs = AdaptiveSolver(SCHEMES["Tsit5"], rtol=1e-8, atol=1e-8, max_steps=5000).bind(equation, span)(t, u)
    assert theirs.diff().abs().max() > 10 * u.diff().abs().max()
    error = relative_error(block_average(ours, [64]), block_average(theirs, [64]))
    assert error < 1e-5
