import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from library_cases import SCHEMES, Forced, assert_close, network, noise, times

from closure.equations import Burgers, ClosedEquation, KuramotoSivashinsky, Lorenz96, TwoScaleLorenz96
from closure.grid import Grid
from closure.models import ContinuousModel
from closure.rollout import rollout
from closure.solvers import FixedSolver

T, seeds = times(0.3), st.integers(0, 1000)
CONSERVATIVE = {
    "burgers": lambda grid: Burgers(grid, 0.02),
    "ks_finite_volume": KuramotoSivashinsky,
    "ks_spectral": lambda grid: KuramotoSivashinsky(grid, "spectral"),
}


@given(st.integers(2, 9), st.sampled_from([0.0, 0.03]), seeds)
def test_burgers_is_jamesons_scheme(n, viscosity, seed):
    state, dx = noise(1, 1, n, seed=seed), 2 / n
    u = state.flatten().tolist()

    def flux(a, b):
        return (a * a + a * b + b * b) / 6 - (abs(a + b) / 4 - (b - a) / 12) * (b - a)

    expected = [
        viscosity / dx**2 * (u[i - 1] - 2 * u[i] + u[(i + 1) % n])
        - (flux(u[i], u[(i + 1) % n]) - flux(u[i - 1], u[i])) / dx
        for i in range(n)
    ]
    assert_close(Burgers(Grid(n, 2.0), viscosity)(T, state).flatten(), expected)


@given(st.integers(3, 9), seeds)
def test_finite_volume_ks_is_equation_5_3(n, seed):
    state, dx = noise(1, 1, n, seed=seed), 5 / n
    u, expected = state.flatten().tolist(), []
    for i in range(n):
        a, b, c, d, e = (u[(i + shift) % n] for shift in range(-2, 3))
        advection = (d * d - b * b + c * (d - b)) / (6 * dx)
        expected.append(-advection - (b - 2 * c + d) / dx**2 - (a - 4 * b + 6 * c - 4 * d + e) / dx**4)
    assert_close(KuramotoSivashinsky(Grid(n, 5.0))(T, state).flatten(), expected)


@pytest.mark.parametrize("n", [8, 9])
def test_spectral_ks_is_real_and_not_dealiased(n):
    state = noise(1, 1, n)
    u, k = state.flatten().numpy(), 2 * np.pi * np.fft.fftfreq(n, 11 / n)
    if n % 2 == 0:
        k[n // 2] = 0
    expected = np.fft.ifft((k**2 - k**4) * np.fft.fft(u) - 0.5j * k * np.fft.fft(u * u))
    assert np.abs(expected.imag).max() < 1e-12
    assert_close(KuramotoSivashinsky(Grid(n, 11.0), "spectral")(T, state).flatten(), expected.real.tolist())


def test_lorenz96():
    state = noise(1, 1, 6)
    x = state.flatten().tolist()
    expected = [x[k - 1] * (x[(k + 1) % 6] - x[k - 2]) - x[k] + 8 for k in range(6)]
    assert_close(Lorenz96(Grid(6, 6), 8)(T, state).flatten(), expected)


@given(st.integers(4, 6), st.integers(1, 4), seeds)
def test_two_scale_lorenz96_is_equation_6_7(cells, fast, seed):
    state = noise(2, 1 + fast, cells, seed=seed)
    found = TwoScaleLorenz96(Grid(cells, cells), 9.0, fast, 0.25, -0.7, 1.3)(times(0, 0), state)[1]
    x = state[1, 0].tolist()

    def y(j, k):
        return float(state[1, 1 + j % fast, (k + j // fast) % cells])

    expected = torch.empty_like(found)
    for k in range(cells):
        coupling = -0.7 / fast * sum(y(j, k) for j in range(fast))
        expected[0, k] = x[k - 1] * (x[(k + 1) % cells] - x[k - 2]) - x[k] + 9 + coupling
        for j in range(fast):
            expected[1 + j, k] = (y(j + 1, k) * (y(j - 1, k) - y(j + 2, k)) - y(j, k) + 1.3 * x[k]) / 0.25
    assert_close(found, expected)


@pytest.mark.parametrize("name", CONSERVATIVE)
@given(cells=st.integers(4, 11), seed=seeds)
def test_closed_equation_conserves_momentum_and_commutes_with_shifts(name, cells, seed):
    grid, u = Grid(cells, 10.0), noise(1, 1, cells, seed=seed)
    equation = ClosedEquation(CONSERVATIVE[name](grid), network(grid, square=True, difference=True))
    assert abs(equation(T, u).sum().item()) < 1e-11
    assert_close(equation(T, u.roll(3, -1)), equation(T, u).roll(3, -1))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_scheme_conserves_momentum(scheme):
    grid, past = Grid(9, 20.0), noise(2, 1, 1, 9)
    equation = ClosedEquation(KuramotoSivashinsky(grid), network(grid, difference=True))
    with torch.no_grad():
        run = rollout(ContinuousModel(equation, FixedSolver(SCHEMES[scheme]), 0.1), past, 3)
    assert_close(run.mean(-1), past.mean(-1).expand(2, 3, 1))


@given(seeds)
def test_advection_never_adds_energy(seed):
    grid, u = Grid(9, 1.0), noise(1, 1, 9, seed=seed)
    assert (u * Burgers(grid).explicit(T, u)).sum() < 1e-12
    assert math.isclose((u * KuramotoSivashinsky(grid).explicit(T, u)).sum(), 0, abs_tol=1e-12)


@pytest.mark.parametrize("physics", [True, False])
@pytest.mark.parametrize("hidden", [0, 2])
def test_closed_equation_is_equation_6_6_however_a_scheme_splits_it(physics, hidden):
    grid, u = Grid(6, 1.0), noise(1, 1 + hidden, 6)
    base, term = Forced(grid), network(grid, 1 + hidden, 1 + hidden)
    equation = ClosedEquation(base, term, physics, hidden, decay=3.0)
    known = torch.cat([physics * base(T, u[:, :1]), -3 * u[:, 1:]], 1)
    assert_close(equation(T, u), known + term(u))
    assert_close(equation.linear(u) + equation.explicit(T, u), known + term(u))
    assert_close(equation.physics(T, u), known)
    assert_close(equation.learned(T, u), term(u))
