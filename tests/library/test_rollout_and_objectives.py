import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from library_cases import (
    SCHEMES,
    Forced,
    Map,
    Mixing,
    assert_close,
    closed,
    dense_matrix,
    network,
    noise,
    rk4_model,
    tensor,
    times,
    trajectories,
)

from closure.errors import SetupError
from closure.grid import Grid
from closure.models import ContinuousModel, DiscreteModel
from closure.rollout import rollout, warm_up
from closure.solvers import FixedSolver
from closure.training import PENALTIES, DerivativeLoss, Stage, TrajectoryLoss
from closure.training.objectives import Disturbance

GRID, START = Grid(5, 1.0), tensor([0.3, 1.2])
T = START.view(2, 1, 1)


def assert_same_value_and_gradient(found, expected, model):
    assert_close(found, expected)
    gradients = (torch.autograd.grad(value.square().sum(), list(model.parameters())) for value in (found, expected))
    torch.testing.assert_close(*gradients, rtol=1e-10, atol=1e-10)


def test_discrete_models_of_table_4_1():
    net, f, u = network(GRID), Forced(GRID), noise(2, 1, 5)
    euler = ContinuousModel(f, FixedSolver(SCHEMES["Euler"]), 0.1)
    assert_close(DiscreteModel(net, 0.1, direct=True)(T, u), net(u))
    assert_close(DiscreteModel(net, 0.1)(T, u), u + 0.1 * net(u))
    assert_close(DiscreteModel(net, 0.1, predictor=euler)(T, u), u + 0.1 * (f(T, u) + net(u)))


def test_each_sample_has_its_own_time():
    assert_close(
        rollout(Map(lambda t, u: t + 0 * u), noise(2, 3, 1, 1), 3, START).view(2, 3),
        START[:, None] + tensor([0, 0.1, 0.2]),
    )


@given(st.sampled_from([0.0, 0.3, 1.0]), st.integers(1, 4), st.sampled_from([0, 1]))
def test_teacher_forcing_is_algorithm_5(rate, steps, hidden):
    model, past, truth = rk4_model(closed(hidden=hidden)), noise(2, 1, 1, 5), noise(2, steps, 1, 5, seed=1)
    u, latent, expected = past[:, 0], 0 * noise(2, hidden, 5), []
    for i in range(steps):
        prediction, latent = model(T + 0.1 * i, torch.cat([u, latent], 1)).split([1, hidden], 1)
        u = (1 - rate) * prediction + rate * truth[:, i]
        expected.append(prediction)
    found = rollout(model, past, steps, START, teacher=(truth, tensor(rate)))
    assert_same_value_and_gradient(found, torch.stack(expected, 1), model)


def test_latent_warm_up_is_algorithm_6():
    model, past = rk4_model(closed(hidden=2, decay=3.0), warmup=4), noise(2, 6, 1, 5)
    latent = 0 * noise(2, 2, 5)
    for i in (2, 3, 4):
        latent = model(T + 0.1 * (i - 5), torch.cat([past[:, i], latent], 1))[:, 1:]
    state = torch.cat([past[:, 5], latent], 1)
    assert_close(warm_up(model, past, START), state)
    assert_same_value_and_gradient(rollout(model, past, 1, START)[:, 0], model(T, state)[:, :1], model)


@given(st.integers(0, 3), st.integers(1, 2), st.integers(0, 2))
def test_delay_model_reads_its_history_oldest_first(memory, channels, spare):
    net, predictor = network(GRID, channels * (memory + 1), channels), rk4_model(Forced(GRID))
    model, past = DiscreteModel(net, 0.1, channels, predictor, memory), noise(2, memory + 1 + spare, channels, 5)
    states = list(past.unbind(1))
    for i in range(5):
        states.append(predictor(T + 0.1 * i, states[-1]) + 0.1 * net(torch.cat(states[-memory - 1 :], 1)))
    assert_same_value_and_gradient(rollout(model, past, 5, START), torch.stack(states[-5:], 1), model)


def test_rollout_in_two_dimensions():
    net, past = network(Grid((3, 4), 1.0), inputs=2), noise(2, 2, 1, 3, 4)
    found = rollout(DiscreteModel(net, 0.1, memory=1), past, 1)
    assert_close(found[:, 0], past[:, 1] + 0.1 * net(past[:, :, 0]))


def test_too_short_a_past_and_no_steps_are_refused():
    model = DiscreteModel(network(GRID, 3), 0.1, memory=2)
    with pytest.raises(SetupError, match="reads 3 past snapshots"):
        rollout(model, noise(1, 2, 1, 5), 1)
    with pytest.raises(SetupError, match="at least 1"):
        rollout(model, noise(1, 3, 1, 5), 0)


@given(st.sampled_from([0.0, 0.7, 40.0]), st.integers(1, 3), st.booleans())
def test_trajectory_loss_is_equation_5_8(decay, context, noisy):
    model, batch = rk4_model(closed()), trajectories(noise(2, context + 3, 1, 5))
    added = 0.1 * noise(2, context, 1, 5, seed=1)
    u, total, normaliser = batch.snapshots[:, context - 1] + noisy * added[:, -1], 0, 0
    for i in range(1, 4):
        u = model(batch.start_times.view(2, 1, 1) + 0.1 * (context + i - 2), u)
        weight = math.exp(-2 * decay * 0.1 * i)
        total = total + weight * (u - batch.snapshots[:, context - 1 + i]).square().sum() / 2
        normaliser += 5 * weight
    found = TrajectoryLoss(context, decay)(model, batch, Disturbance(added if noisy else None))
    assert_same_value_and_gradient(found, total / normaliser, model)


def test_full_teacher_forcing_is_single_step_fitting():
    model, batch = rk4_model(closed()), trajectories(noise(2, 4, 1, 5))
    forced = TrajectoryLoss()(model, batch, Disturbance(teacher_rate=tensor(1.0)))
    assert_same_value_and_gradient(forced, TrajectoryLoss()(model, batch.windows(2, 1)), model)


def test_teacher_schedule():
    stage = Stage(epochs=1, teacher_forcing=100)
    for epoch in (1, 250, 600):
        assert stage.teacher_rate(epoch) == pytest.approx(0.5 - 0.5 * math.tanh(epoch / 100 - 2.5))


def test_derivative_loss():
    model, batch = rk4_model(closed()), trajectories(noise(2, 1, 1, 5), derivatives=noise(2, 1, 1, 5, seed=1))
    expected = (model.equation(times(0, 0.5), batch.snapshots[:, 0]) - batch.derivatives[:, 0]).square().sum() / 10
    assert_same_value_and_gradient(DerivativeLoss()(model, batch), expected, model)


def test_derivative_loss_without_labels_is_refused_and_finite_differences_work():
    model, batch = rk4_model(closed()), trajectories(noise(2, 5, 1, 5))
    with pytest.raises(SetupError, match="labels=finite_difference"):
        DerivativeLoss()(model, batch)
    assert DerivativeLoss()(model, batch.with_finite_differences()).isfinite()


@pytest.mark.parametrize(
    "model",
    [DiscreteModel(Mixing([[0.2, 0.5]]), 0.1, memory=1), rk4_model(closed(hidden=1), warmup=2)],
    ids=["delay", "anode"],
)
def test_derivative_fitting_with_memory_is_refused_and_single_steps_work(model):
    with pytest.raises(SetupError, match="training=single_step"):
        Stage(objective="derivative", updates=1).loss(model)
    stage = Stage(unroll=1, updates=1)
    loss = stage.loss(model)(model, trajectories(noise(2, stage.window(model), 1, 5)))
    assert all(
        gradient.isfinite().all() and gradient.any() for gradient in torch.autograd.grad(loss, model.parameters())
    )


def test_penalties_of_table_5_8():
    net = network(Grid(9, 1.0), hidden=(3,), difference=True)
    values = torch.cat([parameter.flatten() for parameter in net.parameters()])
    eigenvalues = torch.linalg.eigvals(dense_matrix(net.weights_only, 9))
    expected = {
        "l2": values @ values / len(values),
        "spectral_radius": eigenvalues.abs().max(),
        "spectral_abscissa": eigenvalues.real.max(),
        "eigenvalue_squares": (eigenvalues.abs() ** 2).sum(),
        "unstable_squares": (eigenvalues.real.clamp_min(0) ** 2).sum(),
    }
    assert expected.keys() == PENALTIES.keys()
    for name, penalty in PENALTIES.items():
        assert_close(penalty(net), expected[name])
        # A conservative network has the eigenvalue 0, where |.| has no derivative.
        assert torch.autograd.grad(penalty(net), net.layers[0].weight)[0].isfinite().all()
