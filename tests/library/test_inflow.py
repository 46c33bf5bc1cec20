"""Inflow, outflow and forcing."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from library_cases import assert_close, network, noise, relative_error, rk4_model, tensor, times

import closure
from closure.data.observation import Observation
from closure.rollout import rollout

GRID = closure.Grid(20, 2 * math.pi)


def conditions(equation, seed=0):
    return torch.from_numpy(closure.RandomInflow(2.0, 1.0)(equation, np.random.default_rng(seed)))[None]


@given(st.integers(0, 1000), st.floats(0, 10))
def test_burgers_has_the_ghost_cells_of_the_paper(seed, time):
    equation, h = closure.InflowOutflow(closure.SkewSymmetricBurgers(GRID, 0.1)), GRID.spacing[0]
    state = conditions(equation, seed)
    assert_close(equation.inflow(times(0), state).flatten(), state[0, 0, :1])
    state[0, 0] = noise(20, seed=seed)
    u, forcing, amplitudes = state[0].numpy()
    harmonics = np.arange(1, 9)
    inflow = amplitudes[0] + amplitudes[1:9] @ np.sin(harmonics * time) + amplitudes[9:17] @ np.cos(harmonics * time)
    left, right = np.r_[2 * inflow - u[0], u[:-1]], np.r_[u[1:], u[-1]]
    expected = -(right**2 - left**2 + u * (right - left)) / (6 * h) + 0.1 * (left - 2 * u + right) / h**2 + forcing
    assert_close(equation(times(time), state)[0], tensor(np.stack([expected, 0 * u, 0 * u])))


def test_a_wave_enters_from_the_left_at_order_2():
    errors = []
    for cells in (100, 200):
        grid = closure.Grid(cells, 4.0)
        equation = closure.InflowOutflow(closure.CustomEquation(grid, [0, -1, 0.05], scheme="finite_difference"))
        # u = Re exp(i t + r x) solves u_t = -u_x + 0.05 u_xx, with cos t at the left end.
        rate = (1 - (1 + 0.2j) ** 0.5) / 0.1
        start, end = (torch.exp(1j * time + rate * grid.centres()).real for time in (0, 1))
        state = torch.zeros(1, 1, 3, cells, dtype=torch.float64)
        state[0, 0, 0], state[0, 0, 2, 9] = start, 1
        found = rollout(rk4_model(equation, 0.004), state, 250)[0, -1, 0]
        errors.append(relative_error(found[: cells // 2], end[: cells // 2]))
    assert math.log2(errors[0] / errors[1]) == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("hidden", [0, 2])
def test_nothing_wraps_round_through_a_closure(hidden):
    closed = closure.ClosedEquation(
        closure.SkewSymmetricBurgers(GRID), network(GRID, 1 + hidden, 1 + hidden, difference=True), hidden=hidden
    )
    equation, state = closure.InflowOutflow(closed), noise(1, 3 + hidden, 20).requires_grad_()
    assert (equation.ghosts, equation.hidden) == (3, hidden)
    rate = equation(times(0.2), state)
    assert_close(rate, equation.physics(times(0.2), state) + equation.learned(times(0.2), state))
    for cell, far in ((0, slice(4, None)), (-1, slice(None, -4))):
        (felt,) = torch.autograd.grad(rate[0, 0, cell], state, retain_graph=True)
        assert felt[0, 0, cell] != 0
        assert not felt[0, [0, *range(3, 3 + hidden)], far].any()


def test_coarse_ghost_cells_are_the_filtered_fine_ones():
    fine = closure.InflowOutflow(closure.SkewSymmetricBurgers(closure.Grid(100, 2 * math.pi)))
    state, ramp = conditions(fine), torch.arange(-2.0, 3, dtype=torch.float64) / 50**0.5
    state[0, 0] = noise(100)
    coarse, inflow = Observation(1, (20,), ramp, inflow=True)(state), fine.inflow(times(0.4), state)
    extended = fine.grid.pad_open(state[:, :1], 10, inflow)
    assert_close(GRID.pad_open(coarse[:, :1], 2, inflow), closure.block_average(extended, (24,)))
    assert_close(GRID.pad_open(coarse[:, 1:2], 2, mirror=coarse[0, 4, 17]), closure.compress(extended, ramp))
    rate = closure.InflowOutflow(closure.WithSubgrid(closure.SkewSymmetricBurgers(GRID)))(times(0.4), coarse)
    assert_close(rate[:, 1:2], closure.compress(state[:, 1:2], ramp))


def test_operators_that_see_the_whole_domain_are_refused():
    with pytest.raises(closure.SetupError, match="finite differences"):
        closure.InflowOutflow(closure.KuramotoSivashinsky(GRID, "spectral"))


@pytest.mark.parametrize("kind", ["structured", "plain", "smagorinsky"])
def test_kernels_match_plain_pytorch(kind):
    physics = closure.SkewSymmetricBurgers(GRID)
    torch.manual_seed(0)
    base, term = {
        "structured": (closure.WithSubgrid(physics), closure.EnergyConservingClosure(physics, 2, 2, [3], 3)),
        "plain": (physics, network(GRID, difference=True, rate_scale=2.0, equation=physics)),
        "smagorinsky": (physics, closure.Smagorinsky(GRID)),
    }[kind]
    model = rk4_model(closure.InflowOutflow(closure.ClosedEquation(base, term)), 0.01).double()
    past, results = 0.3 * noise(3, 1, model.observed, 20), []
    for mode in (False, True):
        accelerator = closure.Accelerator(mode)
        with accelerator.active():
            found = rollout(model, past, 3, tensor([0.0, 1.0, 2.0]))
        results.append([found, *torch.autograd.grad(found.square().sum(), list(model.parameters()))])
    assert accelerator.tiers() == {"kernels"}
    torch.testing.assert_close(*results, rtol=1e-9, atol=1e-9)
