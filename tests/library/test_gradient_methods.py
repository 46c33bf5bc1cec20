import re
from functools import cache

import numpy as np
import pytest
import torch
from library_cases import (
    SCHEMES,
    Field,
    Mixing,
    assert_close,
    closed,
    network,
    noise,
    relative_error,
    rk4_model,
    scipy_solution,
    tensor,
    times,
)
from scipy.integrate import solve_ivp

from closure.equations import ClosedEquation, KuramotoSivashinsky
from closure.errors import SetupError
from closure.gradients import BacksolveAdjoint, ForwardSensitivity, interpolating_adjoint, quadrature_adjoint
from closure.grid import Grid
from closure.models import ContinuousModel
from closure.rollout import rollout
from closure.solvers import AdaptiveSolver, FixedSolver, TorchdiffeqSolver

METHODS = {
    "backprop": lambda solver: solver,
    "interpolating_adjoint": interpolating_adjoint,
    "quadrature_adjoint": quadrature_adjoint,
    "forward_sensitivity": ForwardSensitivity,
}
IMPLICIT = ["KenCarp47-linear", "KenCarp47-newton", "KenCarp47-anderson", "Rodas4P"]
DT, START_TIMES = 0.2, tensor([0.1, 0.9])
PAST, TARGET = noise(2, 1, 1, 5), noise(2, 2, 1, 5, seed=1)


def loss_and_gradients(solver, **options):
    """The gradients are those of the initial state and then of each parameter."""
    model, past = ContinuousModel(closed(), solver, DT), PAST.clone().requires_grad_()
    loss = (rollout(model, past, 2, START_TIMES, **options) - TARGET).square().sum()
    return loss.detach(), torch.autograd.grad(loss, [past, *model.parameters()])


@torch.no_grad()
def central_differences(loss, inputs, h=1e-5):
    gradients = [torch.zeros_like(values) for values in inputs]
    for values, gradient in zip(inputs, gradients, strict=True):
        for index in np.ndindex(*values.shape):
            centre = float(values[index])
            for sign in (1, -1):
                values[index] = centre + sign * h
                gradient[index] += sign * loss() / (2 * h)
            values[index] = centre
    return gradients


@cache
def true_gradients():
    model, past = ContinuousModel(closed(), FixedSolver(SCHEMES["Vern7"], DT / 2), DT), PAST.clone()
    return central_differences(
        lambda: (rollout(model, past, 2, START_TIMES) - TARGET).square().sum(), [past, *model.parameters()]
    )


def errors(solver):
    pairs = zip(loss_and_gradients(solver)[1], true_gradients(), strict=True)
    return np.array([relative_error(found, expected) for found, expected in pairs])


def combinations(*names):
    return [(name, method) for name in names for method in METHODS]


@pytest.mark.parametrize(("name", "method"), combinations("Euler", "RK4", "Tsit5", "ETDRK2", "ETDRK4", *IMPLICIT))
def test_gradient_converges_to_finite_differences_as_steps_shrink(method, name):
    coarse, fine = (errors(METHODS[method](FixedSolver(SCHEMES[name], DT / count))) for count in (1, 3))
    # The adjoints' cubic interpolant limits them to order 4.
    order = min(SCHEMES[name].order, 4)
    assert (fine < coarse).all()
    assert fine.max() < coarse.max() / 3 ** (order - 0.5)
    assert fine.max() < {1: 0.2, 2: 1e-2, 4: 2e-5}[order]


@pytest.mark.parametrize(("name", "method"), combinations("Tsit5", *IMPLICIT))
def test_gradient_converges_as_the_tolerance_shrinks(method, name):
    loose, tight = (errors(METHODS[method](AdaptiveSolver(SCHEMES[name], None, tol, tol))) for tol in (1e-2, 1e-7))
    assert tight.max() < min(loose.max() / 3, 2e-5)


@pytest.mark.parametrize("wrap", [METHODS["backprop"], BacksolveAdjoint], ids=["backprop", "backsolve"])
def test_gradient_through_torchdiffeq_converges_as_the_tolerance_shrinks(wrap):
    loose, tight = (errors(wrap(TorchdiffeqSolver("dopri5", None, tol, tol))) for tol in (1e-2, 1e-9))
    assert tight.max() < min(loose.max() / 3, 1e-6)


@pytest.mark.parametrize("name", ["RK4", "ETDRK4", *IMPLICIT])
def test_wrappers_change_no_value_and_forward_sensitivity_equals_backpropagation(name):
    solver = FixedSolver(SCHEMES[name])
    results = {method: loss_and_gradients(wrap(solver)) for method, wrap in METHODS.items()}
    for method, wrap in METHODS.items():
        with torch.no_grad():
            prediction = rollout(ContinuousModel(closed(), wrap(solver), DT), PAST, 2, START_TIMES)
        assert_close(results[method][0], results["backprop"][0], 1e-14)
        assert_close((prediction - TARGET).square().sum(), results["backprop"][0], 1e-14)
    torch.testing.assert_close(results["forward_sensitivity"][1], results["backprop"][1], rtol=1e-9, atol=1e-10)


def test_wrappers_of_adaptive_solvers_change_no_value():
    ours, theirs = AdaptiveSolver(SCHEMES["Tsit5"], None, 1e-6, 1e-6), TorchdiffeqSolver()
    for solver, wrap in [*((ours, wrap) for wrap in METHODS.values()), (theirs, BacksolveAdjoint)]:
        assert_close(loss_and_gradients(wrap(solver))[0], loss_and_gradients(solver)[0], 1e-14)


@pytest.mark.parametrize(
    "solver",
    [
        *(wrap(FixedSolver(SCHEMES["RK4"], DT / 2)) for wrap in METHODS.values()),
        AdaptiveSolver(SCHEMES["Tsit5"]),
        BacksolveAdjoint(TorchdiffeqSolver()),
    ],
    ids=[*METHODS, "adaptive", "backsolve"],
)
def test_checkpointing_changes_no_gradient(solver):
    torch.testing.assert_close(loss_and_gradients(solver, checkpoint=True), loss_and_gradients(solver))


@pytest.mark.parametrize("truncate", [1, 2, 5])
def test_truncation_differentiates_each_piece_from_a_fixed_start(truncate):
    model, past = rk4_model(closed()), PAST.clone()
    inputs = [past, *model.parameters()]
    with torch.no_grad():
        whole = rollout(model, past, 3, START_TIMES)

    def loss_of_pieces():
        pieces = [
            rollout(
                model, whole[:, :start] if start else past, min(truncate, 3 - start), START_TIMES + start * model.dt
            )
            for start in range(0, 3, truncate)
        ]
        return torch.cat(pieces, 1).square().sum()

    expected = central_differences(loss_of_pieces, inputs)
    prediction = rollout(model, past.requires_grad_(), 3, START_TIMES, truncate=truncate)
    assert_close(prediction, whole)
    torch.testing.assert_close(torch.autograd.grad(prediction.square().sum(), inputs), expected, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize(
    "solver",
    [
        *(wrap(FixedSolver(SCHEMES["ETDRK4"], 0.05)) for wrap in METHODS.values()),
        BacksolveAdjoint(TorchdiffeqSolver(rtol=1e-7)),
    ],
    ids=[*METHODS, "backsolve"],
)
def test_gradient_flows_through_the_latent_warm_up_and_past_a_frozen_parameter(solver):
    def gradients(solver):
        model = ContinuousModel(closed(hidden=1, decay=1.0), solver, 0.1, warmup=2)
        frozen, *trained = model.parameters()
        frozen.requires_grad_(False)
        return torch.autograd.grad(rollout(model, TARGET, 1).square().sum(), trained)

    for found, expected in zip(gradients(solver), gradients(FixedSolver(SCHEMES["Vern7"])), strict=True):
        assert relative_error(found, expected) < 1e-4


def test_interpolating_adjoint_is_algorithm_2():
    equation, gradient, start_gradients = closed(), 0, []
    parameters = list(equation.parameters())
    for start_time, u, target in zip(START_TIMES.tolist(), PAST, TARGET, strict=True):
        path = scipy_solution(equation, start_time, u, 2 * DT, dense_output=True).sol

        def adjoint_slope(t, state, path=path):
            point = tensor(path(t)).view(1, 1, 5).requires_grad_()
            products = torch.autograd.grad(
                equation(times(t), point), [point, *parameters], tensor(state[:5]).view(1, 1, 5)
            )
            return -torch.cat([product.flatten() for product in products]).numpy()

        state = np.zeros(5 + sum(parameter.numel() for parameter in parameters))
        for index in (2, 1):
            t = start_time + index * DT
            state[:5] += 2 * (path(t) - target[index - 1, 0].numpy())
            state = solve_ivp(adjoint_slope, (t, t - DT), state, "DOP853", rtol=1e-11, atol=1e-12).y[:, -1]
        start_gradients.append(state[:5])
        gradient = gradient + state[5:]
    start, *rest = loss_and_gradients(interpolating_adjoint(FixedSolver(SCHEMES["Tsit5"], DT / 8)))[1]
    assert relative_error(start.view(2, 5), tensor(np.stack(start_gradients))) < 1e-7
    assert relative_error(torch.cat([part.flatten() for part in rest]), tensor(gradient)) < 1e-7


def test_adjoints_discretise_the_continuous_gradient_and_are_not_backpropagation():
    solver = FixedSolver(SCHEMES["Midpoint"])
    backprop, interpolating, quadrature = (
        loss_and_gradients(wrap(solver))[1][1] for wrap in list(METHODS.values())[:3]
    )
    assert relative_error(interpolating, backprop) > 1e-5
    assert relative_error(quadrature, interpolating) > 1e-5


def ks_gradient(solver):
    grid = Grid(16, 8.0)
    model = ContinuousModel(ClosedEquation(KuramotoSivashinsky(grid), network(grid, difference=True)), solver, 0.5)
    past = torch.sin(torch.pi / 4 * grid.centres()).view(1, 1, 1, -1)
    return torch.autograd.grad(rollout(model, past, 1).square().sum(), next(model.parameters()))[0]


@pytest.mark.parametrize("solver", [TorchdiffeqSolver(), FixedSolver(SCHEMES["ETDRK4"])], ids=["dopri5", "etdrk4"])
def test_backsolve_on_ks_is_refused_and_the_remedy_works(solver):
    with pytest.raises(SetupError, match="backwards") as refusal:
        ks_gradient(BacksolveAdjoint(solver))
    remedy = dict(re.findall(r"(gradient|solver)=(\w+)", str(refusal.value)))
    if "solver" in remedy:
        solver = FixedSolver(next(scheme for scheme in SCHEMES.values() if scheme.name.lower() == remedy["solver"]))
    expected = ks_gradient(FixedSolver(SCHEMES["ETDRK4"], 0.01))
    assert relative_error(ks_gradient(METHODS[remedy["gradient"]](solver)), expected) < 0.05


def test_method_that_does_not_fit_the_solver_names_one_that_does():
    with pytest.raises(SetupError, match="solver=dopri5"):
        BacksolveAdjoint(FixedSolver(SCHEMES["RK4"])).bind(closed(), DT)
    for wrap in list(METHODS.values())[1:]:
        with pytest.raises(SetupError, match="solver=tsit5"):
            wrap(TorchdiffeqSolver())


def test_backward_solve_that_stalls_gives_a_nan_gradient():
    # Forwards the state stays at 0 in a few steps. Backwards the adjoint needs hundreds.
    equation = ClosedEquation(Field(None), Mixing([[-2000.0]]), physics=False)
    end = BacksolveAdjoint(TorchdiffeqSolver(max_steps=20)).bind(equation, 1.0)(times(0), 0 * noise(1, 1, 4))
    assert end.isfinite().all()
    assert torch.autograd.grad(end.sum(), equation.network.matrix)[0].isnan().all()
