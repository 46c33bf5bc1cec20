"""Conditions reach the equation and the network at the right time, for each sample, by every route."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from library_cases import SCHEMES, assert_close, network, noise, relative_error, tensor, times

import closure
from closure.conditions import Conditions, from_arrays, value
from closure.data import read_trajectories
from closure.data.cache import write_trajectories
from closure.rollout import rollout
from closure.solvers.by_name import solver_by_name
from closure.training.objectives import DerivativeLoss, TrajectoryLoss

GRID, DT = closure.Grid(6, 2 * math.pi), 0.1
X, NU = GRID.centres(), tensor([0.1, 0.7])
AXES = {"nu": [], "f": ["time", "space"]}


def series(values, spacing=DT, origin=0.0):
    return Conditions({"a": values[None, :, None, None]}, tensor([origin]), spacing)


def read(conditions, start, t, dt=DT):
    with conditions.at(tensor([start]), times(0), dt):
        return value("a", times(t)).item()


@given(st.integers(0, 2), st.floats(0, 1), st.sampled_from([1, 2]))
def test_a_cubic_is_interpolated_exactly_also_at_the_ends(interval, share, stride):
    cubic, start = np.polynomial.Polynomial([1, -2, 3, 4]), 5 + interval * stride * DT
    samples = series(tensor(cubic(DT * np.arange(3 * stride + 1))), origin=5.0)
    t = start + share * stride * DT
    assert read(samples, start, t, stride * DT) == pytest.approx(cubic(t - 5), abs=1e-12)


def test_interpolation_is_of_order_4():
    errors = [
        read(series((h * tensor(range(9)) + 1).sin(), h), h, 1.5 * h, h) - math.sin(1.5 * h + 1) for h in (0.02, 0.01)
    ]
    assert math.log2(errors[0] / errors[1]) == pytest.approx(4, abs=0.05)


def forced(steps):
    """u_t = nu u_xx + t^2 sin x, with a viscosity for each sample."""
    f = (DT * tensor(range(steps + 1)))[:, None] ** 2 * X.sin()
    return from_arrays({"nu": NU, "f": f}, AXES, torch.zeros(2), DT, GRID.shape)


def exact(t):
    nu = NU[:, None, None]
    return X.sin() * ((t**2 - 2 * t / nu + 2 / nu**2) / nu + (1 - 2 / nu**3) * (-nu * t).exp())


class Heat(closure.Equation):
    def __init__(self, grid):
        super().__init__(grid, closure.Linear(grid, -(grid.wavenumbers(nyquist=True) ** 2)).times("nu"))

    def explicit(self, t, u, conditions):
        return conditions["f"]


EQUATIONS = {"custom": closure.CustomEquation(GRID, [0, 0, "nu"], forcing="f"), "own": Heat(GRID)}
START = X.sin().expand(2, 1, 1, -1)


@pytest.mark.parametrize("name", SCHEMES)
def test_every_scheme_keeps_its_order(name):
    scheme, errors = SCHEMES[name], []
    for step in (DT, DT / 2):
        model = closure.ContinuousModel(EQUATIONS["own"], closure.FixedSolver(scheme, step), DT)
        with torch.no_grad():
            errors.append(relative_error(rollout(model, START, 3, conditions=forced(3))[:, -1], exact(3 * DT)))
    assert errors[1] < 1e-12 or math.log2(errors[0] / errors[1]) > scheme.order - 0.25


@pytest.mark.parametrize("method", ["tsit5", "kencarp47", "dopri5"])
def test_adaptive_solvers_reach_the_exact_solution(method):
    model = closure.ContinuousModel(EQUATIONS["custom"], solver_by_name(method, None, True, 1e-9, 1e-9, 100), DT)
    assert_close(rollout(model, START, 3, conditions=forced(3))[:, -1], exact(3 * DT), 1e-8)


def test_a_stiff_viscosity_and_dispersion_are_exact_for_each_sample():
    equation = closure.CustomEquation(GRID, [0, "c", "nu"])
    given = from_arrays({"nu": [0, 300], "c": [2, -1]}, {"nu": [], "c": []}, torch.zeros(2), DT, GRID.shape)
    found = rollout(
        closure.ContinuousModel(equation, closure.FixedSolver(closure.ETDRK()), DT), START, 1, conditions=given
    )
    assert_close(found[:, 0, 0], torch.stack([(X + 2 * DT).sin(), math.exp(-300 * DT) * (X - DT).sin()]))


READ = {"nu": (0.3, 0.2), "f": (0.0, 0.1)}
TWO_STEPS = closure.FixedSolver(closure.ETDRK(2), DT / 2)


def closed(solver=TWO_STEPS, hidden=0):
    equation = closure.CustomEquation(GRID, [0, 0, "nu"], "nu", scheme="finite_difference", forcing="f")
    term = network(GRID, 3 + hidden, 1 + hidden, rate_scale=2.0, equation=equation)
    equation = closure.ClosedEquation(equation, term, hidden=hidden, conditions=READ)
    return closure.ContinuousModel(equation, solver, DT, 1 + hidden)


def discrete():
    predictor = closure.ContinuousModel(EQUATIONS["own"], TWO_STEPS, DT)
    return closure.DiscreteModel(network(GRID, 5), DT, 1, predictor, 1, defects=True, conditions=READ)


DATA = closure.Trajectories(noise(2, 7, 1, 6) / 3, DT, torch.zeros(2).double(), noise(2, 7, 1, 6), conditions=forced(6))
WINDOWS = DATA.take(torch.tensor([1, 0, 1]), torch.tensor([0, 3, 2]), 4)


def loss_and_gradient(model, objective):
    loss = objective(model, WINDOWS)
    return torch.cat([loss.detach()[None], *(x.flatten() for x in torch.autograd.grad(loss, list(model.parameters())))])


@pytest.mark.parametrize(
    ("model", "objective"),
    [
        (closed(hidden=1), TrajectoryLoss(2, checkpoint=True)),
        (closed(closure.AdaptiveSolver(SCHEMES["KenCarp47-linear"], DT / 2)), TrajectoryLoss(truncate=2)),
        (closed(), DerivativeLoss()),
        (discrete(), TrajectoryLoss(2)),
    ],
    ids=["latent", "adaptive", "derivative", "discrete"],
)
def test_the_kernels_give_the_plain_loss_and_gradient(model, objective):
    accelerator = closure.Accelerator(True)
    with accelerator.active():
        found = loss_and_gradient(model, objective)
    assert_close(found, loss_and_gradient(model, objective), 1e-9)
    assert accelerator.tiers() == {"kernels"}


def test_a_recording_follows_other_conditions():
    model, other = closed(), forced(6).mapped(lambda array: 2 * array)
    with closure.Accelerator(True).active(), torch.no_grad():
        _, found = (rollout(model, START[:1], 6, conditions=x.select(slice(1))) for x in (forced(6), other))
    assert_close(found, rollout(model, START[:1], 6, conditions=other.select(slice(1))).detach())


@pytest.mark.parametrize(
    "solver",
    [
        closure.interpolating_adjoint(closure.FixedSolver(closure.ETDRK(), DT / 2)),
        closure.quadrature_adjoint(closure.FixedSolver(closure.ETDRK(), DT / 2)),
        closure.ForwardSensitivity(closure.FixedSolver(closure.ETDRK())),
        closure.BacksolveAdjoint(closure.TorchdiffeqSolver(rtol=1e-6, atol=1e-6)),
    ],
    ids=["interpolating", "quadrature", "forward", "backsolve"],
)
def test_every_gradient_method_agrees_with_backpropagation(solver):
    expected = loss_and_gradient(closed(closure.FixedSolver(closure.ETDRK(), DT / 4)), TrajectoryLoss())
    assert relative_error(loss_and_gradient(closed(solver), TrajectoryLoss()), expected) < 1e-4


@pytest.mark.parametrize("model", [closed(hidden=1), discrete()], ids=["latent", "discrete"])
def test_a_window_scores_as_its_trajectory_does_alone(model):
    own = {"nu": NU[:1], "f": DATA.conditions["f"][:1, 3:]}
    alone = from_arrays(own, AXES, tensor([40.0]), DT, GRID.shape)
    found = rollout(model, WINDOWS.snapshots[:, :2], 2, WINDOWS.start_times + DT, conditions=WINDOWS.conditions)
    assert_close(found[1:2], rollout(model, DATA.snapshots[:1, 3:5], 2, tensor([40 + DT]), conditions=alone))


def test_generated_data_solves_the_equation_under_its_stored_conditions(tmp_path):
    equation = closure.CustomEquation(closure.Grid(12, 2 * math.pi), [0, 0, "nu"], forcing="f")
    samplers = {"nu": closure.Uniform(0.1, 1), "f": closure.RandomForcing(wavenumbers=[1, 2])}
    model = closure.ContinuousModel(equation, closure.FixedSolver(closure.ETDRK()), DT)
    simulation = closure.Simulation(model, closure.RandomWaves(2), lambda u: u, 3, shifts=(0, 5), conditions=samplers)
    write_trajectories(tmp_path / "data.h5", simulation.run([0], 3, 8))
    data, smaller = read_trajectories(tmp_path / "data.h5"), simulation.run([0], 1, 4)
    assert len(data.conditions["nu"].unique()) == 3
    assert_close(smaller.conditions["f"], data.conditions["f"][:2, :4])
    found = rollout(model, data.snapshots[:, 1:2], 5, data.start_times + DT, conditions=data.conditions)
    assert_close(found, data.snapshots[:, 2:7])
    with data.conditions.at(data.start_times, found[:, 0]):
        assert_close(equation(times(*data.start_times), data.snapshots[:, 0]), data.derivatives[:, 0])


def test_random_forcing_has_its_size_and_wavenumbers_on_any_domain():
    for length in (1, 4):
        grid = closure.Grid(16 * length, 2 * math.pi * length)
        f = closure.RandomForcing(0.5, [2, 3])(np.random.default_rng(0), grid, np.arange(3000.0))
        assert f.std() == pytest.approx(0.5, rel=0.05)
        assert np.flatnonzero(np.abs(np.fft.rfft(f)).max(0) > 1e-9).tolist() == [*range(2 * length, 3 * length + 1)]


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({"nu": NU}, r"needs the condition f, as \(batch, time, 6\)"),
        ({"nu": NU, "f": noise(2, 4, 6), "g": 1}, "no condition g"),
        ({"nu": noise(3), "f": noise(2, 4, 6)}, r"nu must have the shape \(batch\)"),
        ({"nu": NU, "f": noise(2, 4, 12)}, r"f must have the shape \(batch, time, 6\)"),
        ({"nu": math.nan, "f": noise(4, 6)}, "must be finite"),
        ({"nu": NU, "f": noise(2, 3, 6)}, "numbered 0 to 2, and this forecast needs 0 to 3"),
    ],
)
def test_a_condition_that_is_missing_misshapen_or_short_is_refused(conditions, message):
    with pytest.raises(closure.SetupError, match=message):
        rollout(closed(), START, 3, conditions=from_arrays(conditions, AXES, torch.zeros(2), DT, GRID.shape))


def test_a_rollout_without_its_conditions_is_refused():
    with pytest.raises(closure.SetupError, match="needs the condition nu"):
        rollout(closed(), START, 3)
