"""Classical, quadratic, recurrent and stochastic closures, and the training options that the records use."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from library_cases import Map, assert_close, network, noise, rk4_model, tensor, trajectories
from torch import nn

import closure
from closure.evaluation.ensemble import crps, ensemble_scores, one_step_deviation
from closure.rollout import rollout
from closure.training.objectives import DerivativeLoss, TrajectoryLoss

GRID, seeds = closure.Grid(8, 4.0), st.integers(0, 1000)
HALVE = Map(lambda t, u: u / 2)


def randomised(module, seed=0):
    with torch.no_grad():
        for index, parameter in enumerate(module.double().parameters()):
            parameter.copy_(0.3 * noise(*parameter.shape, seed=seed + index))
    return module


@given(seeds)
def test_smagorinsky_conserves_momentum_and_dissipates_the_cubed_gradient(seed):
    u = noise(1, 1, 8, seed=seed)
    rate, gradient = closure.Smagorinsky(GRID, constant=0.25).double()(u), (u.roll(-1, -1) - u) / 0.5
    assert_close(rate.sum(), 0.0)
    assert_close((u * rate).sum(), -((0.5 * 0.25) ** 2) * gradient.abs().pow(3).sum())


def test_polynomial_and_its_autoregressive_term():
    term, u = randomised(closure.Polynomial(3, 1, 2, True, 1.0, 2.0)), noise(2, 3, 8)
    c, x = term.coefficients.flatten(), (u - 1) / 2
    value = c[0] + c[1] * x + c[2] * x**2
    assert_close(term(u)[:, 0], value[:, 1] + term.correlation * (u[:, 2] - value[:, 0]))


@given(seeds)
def test_quadratic_flux_is_the_difference_of_a_quadratic_form(seed):
    term, u = randomised(closure.QuadraticFlux(GRID, width=4), seed), noise(8, seed=seed + 20)
    linear, *bands = (weights.flatten() for weights in term.weights)
    stencil = torch.stack([u.roll(-shift) for shift in (-1, 0, 1, 2)])
    form = sum(torch.diag(band, gap) for gap, band in enumerate(bands))
    flux = linear @ stencil + (stencil * (form @ stencil)).sum(0)
    assert_close(term(u.view(1, 1, 8)).flatten(), flux - flux.roll(1))


@given(seeds)
def test_the_gated_flux_conserves_momentum_and_keeps_the_symmetries(seed):
    term, u = randomised(closure.GatedFlux(GRID, hidden=[3, 3], width=4, mirror=True), seed), noise(2, 1, 8, seed=seed)
    assert term(u).abs().max() > 1e-6
    assert_close(term(u).sum(), 0.0)
    assert_close(term(-u.flip(-1)), -term(u).flip(-1))
    assert_close(term(u.roll(3, -1)), term(u).roll(3, -1))


@pytest.mark.parametrize("objective", ["trajectory", "derivative"])
def test_the_error_of_a_wave_is_divided_by_a_power_of_its_wavenumber(objective):
    wave = (2 * math.pi * 3 * GRID.centres() / 4).sin().expand(1, 1, 1, 8)
    batch = trajectories(torch.cat([0 * wave, wave], 1), derivatives=torch.cat([wave, wave], 1))
    model = rk4_model(closure.ClosedEquation(closure.Burgers(GRID), closure.QuadraticFlux(GRID).double()), 0.1)
    loss = closure.Stage(objective, 1, updates=1, loss_waves=2, loss_order=4, grid=GRID).loss(model)
    assert_close(loss(model, batch), 0.5 / (1 + 1.5**2) ** 4)
    assert_close(loss.residuals(model, batch).square().mean(), loss(model, batch))


@pytest.mark.parametrize(("memory", "channels"), [(1, 1), (3, 1), (2, 2)])
def test_network_reads_past_states_and_their_defects_oldest_first(memory, channels):
    term = network(GRID, channels * (2 * memory + 1), channels)
    model = closure.DiscreteModel(term, 0.1, channels, HALVE, memory, defects=True)
    history = noise(2, 6, channels, 8)
    found = rollout(model, history, 3)
    for _ in range(3):
        states = history[:, -memory - 1 :]
        defects = (states[:, 1:] - states[:, :-1] / 2) / 0.1
        following = states[:, -1] / 2 + 0.1 * term(torch.cat([states, defects], 1).flatten(1, 2))
        history = torch.cat([history, following[:, None]], 1)
    assert_close(found, history[:, -3:])


def test_recurrent_state_follows_a_gru_through_warm_up_and_forecast():
    term = randomised(closure.ConvGRU(GRID, 4, 4, 3, [2]))
    model, past = closure.DiscreteModel(term, 0.1, 1, HALVE, latent=3, warmup=3), noise(2, 3, 1, 8)
    h, u = torch.zeros(2, 3, 8, dtype=torch.float64), None
    for step in range(4):
        u = past[:, step] if step < 3 else u
        update, reset = term.gates(torch.cat([u, h], 1)).sigmoid().chunk(2, 1)
        h = (1 - update) * h + update * term.candidate(torch.cat([u, reset * h], 1)).tanh()
        u = u / 2 + 0.1 * term.readout(torch.cat([u, h], 1))
    assert_close(rollout(model, past, 2)[:, -1], u)


@given(st.integers(2, 6), seeds)
def test_crps_is_the_mean_error_less_half_the_mean_distance(count, seed):
    members, truth = noise(count, 3, seed=seed), noise(3, seed=seed + 1)
    distance = (members[:, None] - members).abs().sum((0, 1)) / (count * (count - 1))
    assert_close(crps(members, truth), (members - truth).abs().mean(0) - distance / 2)


def test_an_autoregressive_process_is_recovered_and_its_ensemble_is_reliable():
    # u+ = u / 2 + 0.1 e, with e+ = 0.8 e + unit noise
    u, e, snapshots = torch.zeros(40, 1, 8, dtype=torch.float64), 0.0, []
    for step in range(60):
        e = 0.8 * e + noise(40, 1, 8, seed=step)
        snapshots.append(u := u / 2 + 0.1 * e)
    data, term = trajectories(torch.stack(snapshots[10:], 1)), closure.Polynomial(3, 1, 1, True).double()
    term.coefficients.requires_grad_(False)
    model = closure.DiscreteModel(term, 0.1, 1, HALVE, 1, defects=True)
    stage = closure.Stage(unroll=1, updates=3, batch_size=2000, optimiser="gauss_newton", learning_rate=1)
    closure.Trainer(model, stage, data, data).fit()
    deviation = one_step_deviation(model, data)
    assert (term.correlation.item(), deviation) == pytest.approx((0.8, 0.1), rel=0.03)
    scores = ensemble_scores(model, data, closure.Evaluation(8, 2, 10), deviation)
    assert scores["spread_skill"] == pytest.approx(1, abs=0.04)
    assert scores["crps"]["value"] / scores["single_crps"]["value"] == pytest.approx(1 / math.sqrt(2), rel=0.03)


@pytest.mark.parametrize("accelerate", [False, True])
def test_geometric_loss_and_its_gradient(accelerate):
    model = closure.DiscreteModel(network(GRID), 0.1, 1, HALVE)
    batch, weights = trajectories(noise(3, 4, 1, 8)), list(model.parameters())
    errors = (rollout(model, batch.snapshots[:, :1], 3) - batch.snapshots[:, 1:]).square().mean((2, 3))
    expected = errors.prod() ** (1 / 9)
    with closure.Accelerator(accelerate).active():
        found = TrajectoryLoss(geometric=True)(model, batch)
    torch.testing.assert_close(*((x, torch.autograd.grad(x, weights)) for x in (found, expected)))


@pytest.mark.parametrize("objective", [TrajectoryLoss(2, decay=0.7), DerivativeLoss()])
def test_residuals_square_to_the_loss(objective):
    model = rk4_model(closure.ClosedEquation(closure.Lorenz96(GRID), network(GRID)))
    batch = trajectories(noise(3, 5, 1, 8), derivatives=noise(3, 5, 1, 8, seed=1))
    assert_close(objective.residuals(model, batch).square().mean(), objective(model, batch))


def test_gauss_newton_recovers_weights_to_many_digits():
    def closed(term):
        return rk4_model(closure.ClosedEquation(closure.Burgers(GRID), term), 0.05)

    true, start = randomised(closure.QuadraticFlux(GRID, width=2)), noise(6, 1, 1, 8)
    data = trajectories(torch.cat([start, rollout(closed(true), start, 4).detach()], 1), 0.05)
    fitted = closure.QuadraticFlux(GRID, width=2).double()
    stage = closure.Stage(unroll=3, updates=8, optimiser="gauss_newton", learning_rate=1, schedule="constant")
    closure.Trainer(closed(fitted), stage, data, data).fit()
    assert_close(*(nn.utils.parameters_to_vector(term.parameters()) for term in (fitted, true)), 1e-9)


def test_shifted_and_mirrored_data_solve_the_same_equation():
    model = rk4_model(closure.Burgers(closure.Grid(32, 1.0), 0.01), 0.004)
    data = closure.Simulation(model, closure.RandomWaves(3), lambda u: u, shifts=(0, 3)).run((0,), 2, 4)
    assert_close(data.snapshots[1::2], data.snapshots[::2].roll(3, -1))
    data = data.with_mirror_images()
    assert len(data) == 8
    assert_close(rollout(model, data.snapshots[:, :1], 3), data.snapshots[:, 1:])
    assert_close(model.equation(tensor([[[0.0]]]), data.snapshots[:, 2]), data.derivatives[:, 2])


def test_scores_read_the_chosen_channels_on_the_chosen_grid():
    snapshots = torch.zeros(1, 2, 2, 4, dtype=torch.float64)
    snapshots[0, 1] = tensor([[1, 3, 2, 2], [9, 9, 9, 9]])
    assert closure.Evaluation(1, channels=1, cells=2)(HALVE, trajectories(snapshots)).rmse == 2


def test_damped_scheme_differs_from_the_thesis_at_the_nyquist_mode_alone():
    plain, damped = (
        closure.KuramotoSivashinsky(GRID, name).linear.symbol.exact for name in ("spectral", "spectral_damped")
    )
    assert_close((damped - plain).real, [0, 0, 0, 0, (2 * math.pi) ** 2 - (2 * math.pi) ** 4])
