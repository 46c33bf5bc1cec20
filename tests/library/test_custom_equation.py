import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from library_cases import assert_close, noise

from closure.equations import KuramotoSivashinsky
from closure.equations.custom import CustomEquation, NoEquation
from closure.errors import SetupError
from closure.grid import Grid
from closure.solvers import ETDRK, FixedSolver, RungeKutta
from closure.solvers.automatic import NoStableStep, fastest_rate, longest_step, suitable_scheme

SCHEMES = ["spectral", "finite_difference"]
TIME = torch.zeros(1, 1, 1).double()


def error_on_a_sine(scheme, cells):
    grid, linear = Grid(cells, math.pi), [0.3, -1, 2, 0.5, -0.2, 0.1]
    angle = 2 * grid.centres()[None, None]
    u = angle.sin()
    exact = sum(a * 2**j * (angle + j * math.pi / 2).sin() for j, a in enumerate(linear))
    exact += -0.7 * u * 2 * angle.cos() + 1 - 3 * u**3
    return float((CustomEquation(grid, linear, 0.7, [1, 0, 0, -3], scheme)(TIME, u) - exact).abs().max())


def test_spectral_form_is_exact_and_finite_differences_are_of_second_order():
    assert error_on_a_sine("spectral", 15) < 1e-9
    assert error_on_a_sine("finite_difference", 64) / error_on_a_sine("finite_difference", 128) == pytest.approx(
        4, 0.02
    )


def test_finite_differences_give_the_thesis_scheme():
    grid, u = Grid(16, 20.0), noise(2, 1, 16)
    custom = CustomEquation(grid, [0, 0, -1, 0, -1], 1, scheme="finite_difference")
    assert_close(custom(TIME, u), KuramotoSivashinsky(grid)(TIME, u))


@given(st.integers(5, 24), st.sampled_from(SCHEMES))
def test_convection_and_dispersion_conserve_mass_and_energy(cells, scheme):
    u = noise(1, 1, cells)
    rate = CustomEquation(Grid(cells, 10.0), [0, 1, 0, 0.1], 2, scheme=scheme)(TIME, u)
    assert abs(rate.sum()) < 1e-11 and abs((u * rate).sum()) < 1e-11


def test_diffusion_damps_the_nyquist_mode():
    u = (-1.0) ** torch.arange(8).double()[None, None]
    assert_close(CustomEquation(Grid(8, 8.0), [0, 0, 1])(TIME, u), -(math.pi**2) * u)


@pytest.mark.parametrize(
    ("linear", "message"),
    [
        ([0, 0, -1], "order 2"),
        ([0, 0, 1, 0, 1, 2], "order 4"),
        (0.1, "must list"),
        (["1 a"], "position 0"),
        ([0], "no terms"),
    ],
)
def test_impossible_equations_are_refused(linear, message):
    with pytest.raises(SetupError, match=message):
        CustomEquation(Grid(8, 1.0), linear)


def test_fastest_rate_is_the_largest_eigenvalue():
    equation, u = (
        CustomEquation(Grid(16, 16.0), [0, 0, 3], reaction=[0, -5], scheme="finite_difference"),
        noise(1, 1, 16),
    )
    assert fastest_rate(ETDRK(4), equation, TIME, u) == pytest.approx(5)
    assert fastest_rate(RungeKutta("RK4"), equation, TIME, u) == pytest.approx(17, rel=0.03)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_chosen_step_stays_stable_and_accurate_through_a_shock(scheme):
    equation = CustomEquation(Grid(128, 2 * math.pi), [0, 0, 0.05], 1, scheme=scheme)
    u, method = 2 * equation.grid.centres().sin()[None, None], suitable_scheme(equation)
    step = longest_step(method, equation, 0.2, TIME, u, 1e-4)
    ours, exact = (FixedSolver(method, h).bind(equation, 2.0)(TIME, u) for h in (step, step / 8))
    assert step > 0.2 / 64 and (ours - exact).norm() < 1e-4 * exact.norm()


def test_no_equation_takes_one_step_and_a_blow_up_none():
    grid, u = Grid(8, 1.0), noise(1, 1, 8)
    assert longest_step(RungeKutta("RK4"), NoEquation(grid), 0.5, TIME, u, 1e-4) == 0.5
    with pytest.raises(NoStableStep):
        longest_step(RungeKutta("Euler"), CustomEquation(grid, reaction=[0, 0, 0, 100]), 1.0, TIME, u, 1e-4)
