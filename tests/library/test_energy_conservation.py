"""The skew-symmetric equations, the subgrid variable, and the closure that cannot add energy."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from library_cases import SCHEMES, assert_close, noise, relative_error, times
from scipy.io import loadmat
from scipy.signal import resample

import closure
from closure.data.subgrid import mirror_factor, subgrid_blocks
from closure.evaluation.balance import balance
from closure.rollout import rollout

T, seeds = times(0.3), st.integers(0, 1000)


def structured(cells, subgrid=True, dissipative=False, stencil_width=3, seed=0, size=0.5, terms=1):
    """KdV with a closure of random weights."""
    physics = closure.KortewegDeVries(closure.Grid(cells, 1.1 * cells))
    base = closure.WithSubgrid(physics) if subgrid else physics
    sizes = base.channels, base.channels, [4], 3, stencil_width
    network = closure.EnergyConservingClosure(physics, *sizes, dissipative, terms=terms)
    with torch.no_grad():
        for index, parameter in enumerate(network.double().parameters()):
            parameter.copy_(size * noise(*parameter.shape, seed=seed + index))
    return closure.ClosedEquation(base, network)


def forecast(equation, scheme, step, u, span):
    with torch.no_grad():
        model = closure.ContinuousModel(equation, closure.FixedSolver(SCHEMES[scheme], step), span)
        return rollout(model, u[:, None], 1)[:, 0]


@given(st.integers(3, 12), st.booleans(), st.booleans(), st.sampled_from([3, 5]), seeds)
def test_closure_conserves_momentum_and_adds_no_energy(cells, subgrid, dissipative, stencil_width, seed):
    equation = structured(cells, subgrid, dissipative, stencil_width, seed, terms=1 + seed % 3)
    a = noise(3, equation.channels, cells, seed=seed + 50)
    rate = equation(T, a).detach()
    rounding = 1e-13 * rate.abs().sum()
    assert rate[:, 0].sum(-1).abs().max() < rounding
    power = (a * rate).sum((1, 2))
    assert (power if dissipative else power.abs()).max() < rounding
    assert equation.learned(T, a).abs().max() > 0


def test_dissipation_is_the_square_of_q_times_the_third_stencil():
    equation, a = structured(9, dissipative=True), noise(1, 2, 9)
    q, kernel = equation.network.coefficients(a)[0, 2:], equation.network.stencils[4:].clone()
    kernel[:, 0] -= kernel[:, 0].mean(-1, keepdim=True)
    filtered = sum(kernel[:, :, tap] @ a[0].roll(1 - tap, -1) for tap in range(3))
    assert_close((a * equation(T, a)).sum(), -(q * filtered).square().sum(), 1e-10)


@pytest.mark.parametrize(("scheme", "order"), [("Euler", 1), ("Midpoint", 2), ("RK4", 4)])
def test_energy_drift_falls_at_least_at_the_solvers_order(scheme, order):
    equation, a = structured(10, size=0.2), 0.3 * noise(4, 2, 10)
    equation.network.coefficients.activation = torch.tanh  # ReLU's kinks would hide the order
    ends = [forecast(equation, scheme, step, a, 0.4) for step in (0.005, 0.0025)]
    drifts = [(end.square().sum((1, 2)) - a.square().sum((1, 2))).norm() for end in ends]
    assert order - 0.3 < math.log2(drifts[0] / drifts[1]) < order + 1.3
    assert_close(ends[0][:, 0].sum(-1), a[:, 0].sum(-1))


@given(st.integers(3, 12), seeds)
def test_burgers_loses_energy_by_viscosity_alone(cells, seed):
    equation, u = closure.SkewSymmetricBurgers(closure.Grid(cells, 0.5 * cells), 0.03), noise(1, 1, cells, seed=seed)
    assert_close((u * equation(T, u)).sum(), -0.03 * ((u.roll(1, -1) - u) / 0.5).square().sum())


def test_parameter_counts_are_the_published_ones():
    equation = closure.KortewegDeVries(closure.Grid(30, 32.0))
    networks = [
        closure.EnergyConservingClosure(equation, 2, 2),
        closure.EnergyConservingClosure(equation, 2, 2, [30, 30], stencil_width=5, dissipative=False),
        closure.ConvNet(equation.grid, hidden=[20, 20], width=7, difference=True, rate_scale=1, equation=equation),
    ]
    assert [sum(p.numel() for p in network.parameters()) for network in networks] == [2780, 5352, 3261]


def soliton(grid, time, speed=2.0):
    return (speed / 2 / torch.cosh(speed**0.5 / 2 * (grid.centres() - 15 - speed * time)) ** 2).view(1, 1, -1)


def test_kdv_converges_to_a_soliton_at_order_2_in_space_under_rk4():
    errors = []
    for grid in (closure.Grid(160, 32.0), closure.Grid(320, 32.0)):
        found = forecast(closure.KortewegDeVries(grid), "RK4", 5e-4, soliton(grid, 0), 0.5)
        errors.append(relative_error(found, soliton(grid, 0.5)))
    assert math.log2(errors[0] / errors[1]) == pytest.approx(2, abs=0.1)
    assert errors[1] < 5e-3


@pytest.mark.parametrize("scheme", ["ETDRK4", "ETDRK4-Krogstad"])
def test_kdv_converges_to_a_soliton_at_order_4_in_time(scheme):
    # Spectral in space, so that the error is the step's alone.
    equation = closure.CustomEquation(closure.Grid(192, 32.0), [0, 0, 0, -1], 6.0)
    start, end = soliton(equation.grid, 0), soliton(equation.grid, 1)
    errors = [relative_error(forecast(equation, scheme, step, start, 1.0), end) for step in (1 / 64, 1 / 128)]
    assert math.log2(errors[0] / errors[1]) == pytest.approx(4, abs=0.3)


def test_skew_symmetric_kdv_has_order_4_under_etdrk4():
    equation = closure.KortewegDeVries(closure.Grid(128, 32.0))
    *found, converged = (forecast(equation, "ETDRK4", 1 / n, soliton(equation.grid, 0), 1.0) for n in (128, 256, 2048))
    errors = [relative_error(u, converged) for u in found]
    assert math.log2(errors[0] / errors[1]) == pytest.approx(4, abs=0.3)


def test_kdv_converges_to_the_pinns_solution(reference_dir):
    # Its u_t = -u u_x - 0.0025 u_xxx on a length of 2 is ours for u / (6 * 0.0025), with time in units of 400.
    snapshots, errors = loadmat(reference_dir / "public-data" / "pinns_KdV.mat")["uu"].real.T / 0.015, []
    for cells in (512, 1024):
        start, end = torch.from_numpy(resample(snapshots[[[0, 100], [100, 200]]], cells, axis=2))[:, :, None]
        found = forecast(closure.KortewegDeVries(closure.Grid(cells, 2.0)), "ETDRK4", 1e-3 / 400, start, 0.5 / 400)
        errors.append(relative_error(found, end))
    assert math.log2(errors[0] / errors[1]) == pytest.approx(2, abs=0.3)
    assert errors[1] < 2e-3


@given(st.integers(1, 6), st.integers(2, 5), seeds)
def test_filter_undoes_reconstruction_and_energies_add_up(cells, size, seed):
    u, coarse = noise(3, cells * size, seed=seed), noise(cells, seed=seed)
    assert_close(closure.block_average(closure.reconstruct(coarse, cells * size), (cells,)), coarse)
    assert_close(sum(closure.energy_split(u, cells)), u.square().mean(-1) / 2)


@pytest.mark.parametrize("method", ["singular_vector", "energy_fit"])
def test_compression_of_straight_pieces_keeps_all_their_energy(method):
    u = (noise(20, 6, 1) + noise(20, 6, 1, seed=1) * torch.arange(5)).flatten(1)
    vector = closure.fit_compression(u, 6, method)
    assert_close(closure.compress(u, vector).square().mean(-1) / 2, closure.energy_split(u, 6)[1], 1e-8)
    assert mirror_factor(vector) == pytest.approx(-1)
    assert (closure.compress(torch.arange(30.0), vector) > 0).all()


def test_each_compression_is_best_by_its_own_measure():
    u = noise(200, 24).cumsum(-1)
    blocks = subgrid_blocks(u, 4).flatten(0, 1)
    singular, fitted = (closure.fit_compression(u, 4, method) for method in ("singular_vector", "energy_fit"))
    assert (blocks @ singular).norm() * 6**0.5 == pytest.approx(np.linalg.norm(blocks.numpy(), 2))
    misfits = [((blocks @ vector).square() - blocks.square().mean(1)).norm() for vector in (singular, fitted)]
    assert misfits[1] < 0.95 * misfits[0]


def test_balance_measures_drift_from_the_start_or_from_the_reference():
    grid, snapshots = closure.Grid(4, 1.0), torch.ones(2, 3, 1, 4, dtype=torch.float64)
    snapshots[:, 1:] = 3.0
    source = closure.CustomEquation(grid, reaction=[1.0])
    model = closure.ContinuousModel(source, closure.FixedSolver(SCHEMES["Euler"]), 0.5)  # 1, 1.5, 2
    data = closure.Trajectories(snapshots, 0.5, torch.zeros(2))
    for driven, momentum, energy in ((False, 1.0, 3.0), (True, 1.5, 0.75)):
        found = balance(model, data, closure.Evaluation(2), 1, 0, driven)
        assert (found["momentum_drift"]["value"], found["energy_drift"]["value"]) == pytest.approx((momentum, energy))


def test_parameter_inference_examples():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "infer_parameters.py"))
    assert script["euler_growth_rate"]() == pytest.approx((math.exp(0.4) - 1) / 2, abs=1e-9)
    # A whole turn more fits the end point as well as the truth does, and the trajectory not at all.
    losses = script["oscillator_losses"](torch.tensor([1.0, 1 + 2 * math.pi / 20]))
    assert losses["end-point fitting"].max() < 1e-4
    assert losses["trajectory fitting"].tolist() == pytest.approx([0, 2], abs=1e-2)
