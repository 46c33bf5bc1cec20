import math
import re

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from library_cases import SCHEMES, Field, Mixing, assert_close, closed, noise, scipy_solution, tensor, times
from torch import nn

from closure.equations import ClosedEquation, KuramotoSivashinsky
from closure.errors import SetupError
from closure.grid import Grid
from closure.models import ContinuousModel
from closure.rollout import rollout
from closure.solvers import AdaptiveSolver, FixedSolver, TorchdiffeqSolver, Work
from closure.solvers.fixed import count_steps
from closure.solvers.nonlinear import ANDERSON_MEMORY, fixed_point, jacobian

ADAPTIVE = [name for name, scheme in SCHEMES.items() if scheme.has_error_estimate] + ["dopri5", "dopri8"]


def adaptive(name, **options):
    return AdaptiveSolver(SCHEMES[name], **options) if name in SCHEMES else TorchdiffeqSolver(name, **options)


class Cubic(nn.Module):
    """A learned field that is mild near 0 and very stiff far from it."""

    def __init__(self):
        super().__init__()
        self.rate = nn.Parameter(tensor(1.0))

    def forward(self, u):
        return -self.rate * u**3 + 300 * torch.relu(u - 5) * torch.cos(300 * u)


def stiff_equation():
    return ClosedEquation(Field(None), Cubic(), physics=False)


@pytest.mark.parametrize("name", ADAPTIVE)
@torch.no_grad()
def test_adaptive_solver_meets_its_tolerance_on_every_snapshot(name):
    equation, u = closed(), noise(1, 1, 5)
    exact = torch.from_numpy(scipy_solution(equation, 0.4, u, 1.5, t_eval=[1.15, 1.9]).y.T)
    # Control is per step, so errors add up. KenCarp47's embedded method is also so close to its main one that
    # their difference understates the error.
    errors, allowance = [], 30 if name.startswith("KenCarp47") else 10
    for tolerance in (1e-3, 1e-6):
        model = ContinuousModel(equation, adaptive(name, rtol=tolerance, atol=tolerance), 0.75)
        errors.append((rollout(model, u[:, None], 2, tensor([0.4]))[0, :, 0] - exact).abs().max())
        assert errors[-1] < allowance * tolerance * exact.abs().max()
    assert errors[1] < errors[0]


@pytest.mark.parametrize("name", ADAPTIVE)
@pytest.mark.parametrize("grad", [False, True])
def test_adaptive_steps_add_up_to_the_interval(name, grad):
    # The first cell is a clock, and the rest make the steps uneven.
    equation = Field(lambda t, u: torch.cat([torch.ones_like(u[..., :1]), u[..., 1:] * torch.cos(9 * t)], -1))
    u = noise(2, 1, 4)
    with torch.set_grad_enabled(grad):
        end = adaptive(name, step=0.3).bind(equation, 0.7)(times(0, 1e4), u)
    assert_close(end[..., 0], u[..., 0] + 0.7)


@pytest.mark.parametrize("name", ADAPTIVE)
@torch.no_grad()
def test_sample_is_the_same_alone_in_a_batch_and_beside_diverging_ones(name):
    step = adaptive(name, max_steps=15).bind(Field(lambda t, u: u * u + torch.sin(t)), 0.5)
    u, t = 0.3 * noise(4, 1, 4), times(0, 1, 2, 3)
    alone = torch.cat([step(t[i : i + 1], u[i : i + 1]) for i in range(2)])
    assert_close(step(t, u)[:2], alone)
    u[2], u[3] = 50, math.nan
    beside = step(t, u)
    assert_close(beside[:2], alone)
    assert beside[2:].isnan().all()


@pytest.mark.parametrize("name", SCHEMES)
@torch.no_grad()
def test_fixed_steps_keep_a_diverged_sample_to_itself(name):
    step, u, t = FixedSolver(SCHEMES[name], 0.1).bind(closed(), 0.2), noise(3, 1, 5), times(0, 1, 2)
    u[1], u[2] = math.nan, math.inf
    end = step(t, u)
    assert_close(end[:1], step(t[:1], u[:1]))
    assert not end[1:].isfinite().any()


@pytest.mark.parametrize("name", ["Tsit5", "KenCarp47-linear", "dopri5"])
def test_stiff_field_ends_as_nan_in_bounded_steps_and_spoils_no_other_gradient(name):
    equation, solver = stiff_equation(), adaptive(name, max_steps=20)
    u, t = torch.cat([0.5 * noise(1, 1, 4), 30 + noise(1, 1, 4)]).requires_grad_(), times(0, 0)
    work = solver.count_work(equation, 1.0, t[1:], u[1:])
    assert 0 < work.steps + work.rejected_steps <= 20
    step, inputs = solver.bind(equation, 1.0), [u, *equation.parameters()]
    end = step(t, u)
    assert end[1].isnan().all()
    expected = torch.autograd.grad(step(t[:1], u[:1]).square().sum(), inputs)
    assert_close_all(torch.autograd.grad(end[0].square().sum(), inputs), expected)


def assert_close_all(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert_close(one, other)


@pytest.mark.parametrize("name", ["Tsit5", "dopri5"])
def test_batch_that_stalls_entirely_still_has_a_loss_to_differentiate(name):
    equation = stiff_equation()
    loss = adaptive(name, max_steps=5).bind(equation, 1.0)(times(0), 30 + noise(1, 1, 4)).square().mean()
    (gradient,) = torch.autograd.grad(loss, list(equation.parameters()))
    assert loss.isnan()
    assert gradient.isnan()


def test_rejected_steps_that_overflow_stay_out_of_the_gradient():
    equation, u = stiff_equation(), (-30 + noise(1, 1, 4)).requires_grad_()
    end = adaptive("Tsit5", rtol=1e-6, atol=1e-9).bind(equation, 1.0)(times(0), u)
    exact = u / (1 + 2 * equation.network.rate * u**2).sqrt()
    assert_close(end, exact, 1e-5)
    found, expected = (torch.autograd.grad(value.sum(), equation.network.rate)[0] for value in (end, exact))
    assert_close(found, expected, 1e-4)


@given(st.integers(1, 20000), st.sampled_from([0.1, 0.04, 1 / 3, 1e-4, 1 / 10240]))
def test_rounding_never_adds_or_loses_a_step(count, step):
    assert count_steps(count * step, step) == count
    assert count_steps(count * step, float(torch.tensor(step))) == count
    assert count_steps((count + 0.5) * step, step) == count + 1


@pytest.mark.parametrize("solver", [FixedSolver, AdaptiveSolver])
@pytest.mark.parametrize("start", [0.0, 1e4])
def test_three_steps_of_a_tenth_cover_three_tenths_in_single_precision(solver, start):
    equation, solver = Field(lambda t, u: torch.ones_like(u)), solver(SCHEMES["Tsit5"], 0.1)
    t, u = times(start).float(), torch.zeros(1, 1, 4)
    assert solver.count_work(equation, 0.3, t, u, intervals=10).steps == 30
    run = rollout(ContinuousModel(equation, solver, 0.3), u[:, None], 10, t.flatten())
    assert_close(run[0, :, 0, 0], 0.3 * torch.arange(1, 11), 1e-5)


@pytest.mark.parametrize(
    ("name", "stages"),
    [("Euler", 1), ("Midpoint", 2), ("RK4", 4), ("SSPRK54", 5), ("Tsit5", 6), ("ETDRK3", 3), ("KenCarp47-linear", 7)],
)
def test_work_of_fixed_steps(name, stages):
    solver, arguments = FixedSolver(SCHEMES[name], 0.04), (0.1, times(0, 0), noise(2, 1, 5), 2)
    assert solver.count_work(closed(), *arguments) == Work(6, 0, 6 * stages, 6 * stages)
    assert solver.count_work(closed().base, *arguments) == Work(6, 0, 6 * stages, 0)


@pytest.mark.parametrize("name", ["KenCarp47-newton", "KenCarp47-anderson"])
def test_implicit_iterations_never_evaluate_the_network(name):
    work = FixedSolver(SCHEMES[name]).count_work(closed(), 0.1, times(0), noise(1, 1, 5))
    assert work.network_evaluations == 7 < work.physics_evaluations


@pytest.mark.parametrize("name", ["Tsit5", "dopri5"])
def test_work_of_adaptive_steps_grows_with_accuracy(name):
    equation, arguments = ClosedEquation(Field(None), Mixing([[-20.0]]), False), (1.0, times(0), noise(1, 1, 4))
    loose, tight = (adaptive(name, rtol=rtol).count_work(equation, *arguments) for rtol in (1e-2, 1e-6))
    assert 1 < loose.steps < tight.steps
    attempts = tight.steps + tight.rejected_steps
    assert 6 * attempts <= tight.network_evaluations <= 7 * attempts


@pytest.mark.parametrize("name", ["Euler", "RK4", "Tsit5"])
@torch.no_grad()
def test_unstable_step_is_refused_and_every_remedy_works(name):
    equation, u = KuramotoSivashinsky(Grid(16, 12.0)), 0.3 * noise(1, 1, 16)
    with pytest.raises(SetupError, match=r"unstable.*solver=etdrk4 or solver=kencarp47") as refusal:
        FixedSolver(SCHEMES[name]).bind(equation, 0.5)
    step = float(re.search(r"solver\.step=(\S+)", str(refusal.value))[1])
    exact = torch.from_numpy(scipy_solution(equation, 0, u, 0.5).y[:, -1]).view_as(u)
    remedies = (
        FixedSolver(SCHEMES[name], step),
        FixedSolver(SCHEMES["ETDRK4"]),
        FixedSolver(SCHEMES["KenCarp47-linear"]),
    )
    for solver in remedies:
        assert (solver.bind(equation, 0.5)(times(0), u) - exact).abs().max() < 0.1 * u.abs().max()


@torch.no_grad()
def test_adaptive_solver_that_cannot_finish_is_refused_and_more_steps_work():
    equation = KuramotoSivashinsky(Grid(16, 8.0))
    with pytest.raises(SetupError, match=r"solver\.max_steps"):
        adaptive("Tsit5", max_steps=10).bind(equation, 0.5)
    assert adaptive("Tsit5", max_steps=100).bind(equation, 0.5)(times(0), noise(1, 1, 16)).isfinite().all()


@pytest.mark.parametrize("name", [name for name in SCHEMES if name not in ADAPTIVE])
def test_adaptive_steps_without_an_error_estimate_are_refused_for_schemes_that_have_one(name):
    with pytest.raises(SetupError, match="no error estimate") as refusal:
        adaptive(name)
    words = re.findall(r"\w+", str(refusal.value).lower())
    offered = [other for other, scheme in SCHEMES.items() if scheme.name.lower() in words and other != name]
    assert offered
    assert set(offered) <= set(ADAPTIVE)


def test_jacobian_of_each_sample():
    equation, u, t = closed(hidden=1), noise(2, 2, 5), times(0, 1)
    full = torch.autograd.functional.jacobian(lambda x: equation(t, x), u).view(2, 10, 2, 10)
    assert_close(jacobian(lambda x: equation(t, x), u), torch.stack([full[0, :, 0], full[1, :, 1]]))


def test_anderson_converges_where_plain_iteration_does_not():
    slopes, guess = tensor([-3.0, 0.5, 2.0]), noise(2, 1, 3)
    assert fixed_point(lambda x: slopes * x + 1, guess).isnan().all()
    assert_close(
        fixed_point(lambda x: slopes * x + 1, guess, ANDERSON_MEMORY), (1 / (1 - slopes)).expand(2, 1, 3), 1e-9
    )
