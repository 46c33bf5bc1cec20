"""Inflow, outflow and forcing."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from library_cases import assert_close, network, noise, relative_error, rk4_model, tensor, times

import closure
from closure.conditions import Conditions
from closure.data.observation import Observation
from closure.rollout import rollout

GRID = closure.Grid(20, 2 * math.pi)


def steady(inflow, forcing=None, **others):
    arrays = {"inflow": tensor([inflow]), **others} | ({} if forcing is None else {"forcing": forcing})
    return Conditions({name: x.view(1, 1, 1, -1) for name, x in arrays.items()}, tensor([0.0]))


def present(conditions):
    return conditions.at(tensor([0.0]), times(0))


@given(st.integers(0, 1000), st.floats(-3, 3))
def test_burgers_has_the_ghost_cells_of_the_paper(seed, inflow):
    equation, h = closure.InflowOutflow(closure.SkewSymmetricBurgers(GRID, 0.1)), GRID.spacing[0]
    u, forcing = noise(2, 20, seed=seed).numpy()
    left, right = np.r_[2 * inflow - u[0], u[:-1]], np.r_[u[1:], u[-1]]
    expected = -(right**2 - left**2 + u * (right - left)) / (6 * h) + 0.1 * (left - 2 * u + right) / h**2 + forcing
    with present(steady(inflow, tensor(forcing))):
        assert_close(equation(times(0), tensor(u)[None, None])[0, 0], expected)


def test_a_random_run_starts_at_its_inflow():
    equation = closure.InflowOutflow(closure.SkewSymmetricBurgers(GRID, 0.1))
    data = closure.Simulation(rk4_model(equation, 0.01), closure.RandomInflow(2.0, 1.0), lambda u: u).run([0], 3, 2)
    assert_close(data.snapshots[:, 0], data.conditions["inflow"][:, 0].expand(3, 1, 20))
    assert data.conditions.axes == {"inflow": ["time"], "forcing": ["space"]}


def test_a_wave_enters_from_the_left_at_order_2():
    errors = []
    for cells in (100, 200):
        grid = closure.Grid(cells, 4.0)
        equation = closure.InflowOutflow(closure.CustomEquation(grid, [0, -1, 0.05], scheme="finite_difference"))
        # u = Re exp(i t + r x) solves u_t = -u_x + 0.05 u_xx, with cos t at the left end.
        rate = (1 - (1 + 0.2j) ** 0.5) / 0.1
        start, end = (torch.exp(1j * time + rate * grid.centres()).real for time in (0, 1))
        inflow = Conditions({"inflow": (0.004 * tensor(range(251))).cos().view(1, -1, 1, 1)}, tensor([0.0]), 0.004)
        found = rollout(rk4_model(equation, 0.004), start.view(1, 1, 1, -1), 250, conditions=inflow)[0, -1, 0]
        errors.append(relative_error(found[: cells // 2], end[: cells // 2]))
    assert math.log2(errors[0] / errors[1]) == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("hidden", [0, 2])
def test_nothing_wraps_round_through_a_closure(hidden):
    closed = closure.ClosedEquation(
        closure.SkewSymmetricBurgers(GRID), network(GRID, 1 + hidden, 1 + hidden, difference=True), hidden=hidden
    )
    equation, state = closure.InflowOutflow(closed), noise(1, 1 + hidden, 20).requires_grad_()
    assert (equation.ghosts, equation.hidden) == (3, hidden)
    with present(steady(0.3, noise(20))):
        rate = equation(times(0.2), state)
        assert_close(rate, equation.physics(times(0.2), state) + equation.learned(times(0.2), state))
    for cell, far in ((0, slice(4, None)), (-1, slice(None, -4))):
        (felt,) = torch.autograd.grad(rate[0, 0, cell], state, retain_graph=True)
        assert felt[0, 0, cell] != 0
        assert not felt[0, :, far].any()


def test_coarse_ghost_cells_are_the_filtered_fine_ones():
    fine = closure.InflowOutflow(closure.SkewSymmetricBurgers(closure.Grid(100, 2 * math.pi)))
    state, forcing, inflow = noise(1, 1, 100), noise(1, 1, 100, seed=1), times(0.4)
    ramp = torch.arange(-2.0, 3, dtype=torch.float64) / 50**0.5
    simulation = closure.Simulation(rk4_model(fine, 0.01), closure.RandomInflow(), Observation(1, (20,), ramp))
    coarse, given = simulation.observe(state), simulation.observed_conditions(steady(0.4, forcing))
    extended = fine.grid.pad_open(state, 10, inflow)
    assert_close(GRID.pad_open(coarse[:, :1], 2, inflow), closure.block_average(extended, (24,)))
    assert_close(GRID.pad_open(coarse[:, 1:], 2, mirror=given["mirror"][0]), closure.compress(extended, ramp))
    with present(given):
        rate = closure.InflowOutflow(closure.WithSubgrid(closure.SkewSymmetricBurgers(GRID)))(times(0), coarse)
    assert_close(rate[:, 1:], closure.compress(forcing, ramp))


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
    arrays = {"inflow": noise(3, 4, 1, 1), "mirror": noise(3, 1, 1, 1)}
    arrays |= {"forcing": noise(3, 1, 1, 20), "forcing_subgrid": noise(3, 1, 1, 20, seed=1)}
    conditions = Conditions(arrays, tensor([0.0, 1.0, 2.0]), 0.01)
    for mode in (False, True):
        accelerator = closure.Accelerator(mode)
        with accelerator.active():
            found = rollout(model, past, 3, conditions.origins, conditions=conditions)
        results.append([found, *torch.autograd.grad(found.square().sum(), list(model.parameters()))])
    assert accelerator.tiers() == {"kernels"}
    torch.testing.assert_close(*results, rtol=1e-9, atol=1e-9)
