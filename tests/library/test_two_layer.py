"""The two-layer ocean, and the scores of a climate."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance
from torch.testing import assert_close

import closure
from closure.evaluation import climate
from closure.evaluation.spectra import cross_spectrum
from closure.modules import in_precision
from closure.rollout import rollout

ZERO = torch.zeros(1, 1, 1, 1).double()
SIDE, DAY = 1e6, 86400.0


def ocean(cells=24, **options):
    return closure.TwoLayerFlow(closure.Grid((cells, cells), SIDE), **options)


def eddies(equation, seed=0, runs=1):
    """With no waves so short that their products would be aliased or filtered."""
    noise = torch.randn(runs, 2, *equation.grid.shape, generator=torch.Generator().manual_seed(seed)).double()
    kept = equation.grid.dealiasing_mask(0.45) * equation.linear.to_modes(1e-5 * noise)
    return equation.constrained(equation.linear.from_modes(kept))


def solved(equation, step, dt=DAY):
    return closure.ContinuousModel(equation, closure.FixedSolver(closure.ETDRK(4), step), dt)


def test_the_reference_solution_of_pyqg():
    """Its test steps by the Adams-Bashforth method of order 2, and filters after each step. Its tolerance is 1%."""
    step, options = 12800.0, {"deformation_radius": 30e3, "shear": 0.05}
    equation, filtered = (ocean(32, filter_rate=rate, **options) for rate in (0.0, 18.4 / step))
    x, y = (2 * math.pi * equation.grid.centres(axis) / SIDE for axis in (0, 1))
    upper = 1e-6 * (5 * x).cos() + 1e-7 * (5 * y).cos()
    modes, before = equation.linear.to_modes(torch.stack([upper, 0 * upper])[None]), None
    symbol = equation.linear.symbol.exact
    factor = (step * (filtered.linear.symbol.exact - symbol)).exp()
    for _ in range(round(3 * 360 * DAY / step)):
        rate = symbol * modes + equation.explicit_modes(ZERO, modes)
        modes, before = factor * (modes + step * (rate if before is None else 1.5 * rate - 0.5 * before)), rate
    end = equation.linear.from_modes(modes)
    assert float(end[0, 0].square().sum()) == pytest.approx(9.5614e-8, rel=0.01)


@given(st.integers(0, 999), st.floats(0.1, 2.0))
def test_with_no_shear_or_drag_energy_and_enstrophy_are_conserved(seed, depth_ratio):
    equation = ocean(shear=0.0, drag=0.0, beta=0.0, filter_rate=0.0, depth_ratio=depth_ratio)
    q = eddies(equation, seed)
    rate = equation(ZERO, q)
    for gradient in equation.quadratics(q).values():
        assert abs((gradient * rate).sum()) < 1e-12 * (gradient * rate).abs().sum()


def test_small_waves_grow_at_the_rate_of_phillips():
    equation = ocean(depth_ratio=1.0, beta=0.0, drag=0.0)
    k, coupling = 2 * math.pi * 6 / SIDE, 1 / 15e3**2
    start = torch.zeros(1, 2, 24, 24).double()
    start[:, 0] = 1e-12 * (k * equation.grid.centres(0)).cos()
    sizes = rollout(solved(equation, 4 * DAY, 400 * DAY), start[:, None], 3).flatten(2).norm(dim=2)[0]
    expected = k * 0.025 / 2 * math.sqrt((coupling - k**2) / (coupling + k**2))
    assert math.log(sizes[2] / sizes[1]) / (400 * DAY) == pytest.approx(expected, rel=1e-4)


def test_the_budget_of_each_shell_sums_to_its_change_of_energy():
    equation = ocean(filter_rate=0.0)
    q, term = eddies(equation), 1e-7 * eddies(equation, 1)
    spectra = climate._spectra(equation, q, term, q, q)
    parts = sum(spectra[name] for name in list(spectra)[4:])
    change = cross_spectrum(
        equation.quadratics(q)["energy"][:, None], (equation(ZERO, q) + term)[:, None], equation.grid
    )[:, 0]
    assert_close(parts / change.abs().max(), change / change.abs().max())


def test_the_budget_of_a_corrected_step_is_right_to_second_order():
    equation = ocean(filter_rate=0.0)
    q, network = eddies(equation), in_precision(closure.Leith(equation, 2, 2), torch.float64)

    def error(dt):
        unclosed = solved(equation, dt, dt)
        model = closure.DiscreteModel(network, dt, 2, unclosed)
        before, after = (
            cross_spectrum(equation.quadratics(u / 2)["energy"][:, None], u[:, None], equation.grid)[:, 0]
            for u in (q, model(ZERO, q))
        )
        parts = list(climate.climate(model, unclosed, q, 0, 1).spectral.values())[4:]
        return float((sum(parts) - (after - before) / dt).detach().norm())

    assert error(DAY / 4) / error(DAY / 8) == pytest.approx(4, rel=0.1)


def test_full_backscatter_keeps_the_energy_of_both_layers_together():
    equation = ocean()
    q = eddies(equation, runs=2)
    term = in_precision(closure.Backscatter(equation, 2, 2, share=1.0), torch.float64)(q).detach()
    by_layer = (equation.quadratics(q)["energy"] * term).sum((2, 3))
    assert (by_layer.sum(1).abs() < 1e-10 * by_layer[:, 0].abs()).all()


def climate_of(samples, spectra):
    return climate.Climate({"x": torch.from_numpy(np.sort(samples))}, {"energy": torch.from_numpy(spectra)})


@given(st.integers(0, 999))
def test_the_distances_are_wassersteins_and_the_root_mean_square(seed):
    rng = np.random.default_rng(seed)
    ours, theirs, spectra = rng.normal(size=(1, 1024)), rng.exponential(size=(1, 1024)), rng.random((2, 1, 6))
    found = climate.distances(climate_of(ours, spectra[0]), climate_of(theirs, spectra[1]), slice(1, 5))
    assert float(found["distribution"]) == pytest.approx(wasserstein_distance(ours[0], theirs[0]))
    assert float(found["spectral"]) == pytest.approx(np.sqrt(np.mean((spectra[0] - spectra[1])[0, 1:5] ** 2)))


@pytest.mark.parametrize("share", [0.0, 0.25, 1.0, 3.0])
def test_a_score_is_the_share_of_the_unclosed_error_that_is_gone(share):
    rng = np.random.default_rng(0)
    samples, spectra = rng.normal(size=(3, 1024)), rng.random((3, 6))
    found, unclosed, reference = (climate_of(samples + x, spectra + x) for x in (share, 1.0, 0.0))
    scores = climate.similarities(found, unclosed, reference, slice(1, 5))
    assert [scores[kind]["value"] for kind in ("distribution", "spectral")] == pytest.approx([1 - share] * 2)


def test_a_term_is_measured_alike_inside_the_solver_and_after_it():
    equation, dt = ocean(), DAY / 8
    q, network = eddies(equation), in_precision(closure.Leith(equation, 2, 2), torch.float64)
    unclosed = solved(equation, dt, dt)
    models = solved(closure.ClosedEquation(equation, network), dt, dt), closure.DiscreteModel(network, dt, 2, unclosed)

    def flux(model, spin_up):
        return climate.climate(model, unclosed, q, spin_up, 4).spectral["flux of kinetic energy"]

    # A correction is measured over the step that leads to it.
    inside, without = ((flux(model, 2) + flux(model, 3)) / 2 for model in (models[0], unclosed))
    after = flux(models[1], 2)
    assert (inside - after).norm() < 0.02 * (inside - without).norm()
