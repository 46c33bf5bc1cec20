"""A priori scores, transfer spectra and the correlation time."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import closure
from closure.evaluation import correlation
from closure.evaluation.a_priori import a_priori, agreement, closure_terms
from closure.evaluation.spectra import cross_spectrum

GRID, DT, SOLVER = closure.Grid(32, 2 * math.pi), 0.01, closure.FixedSolver(closure.ETDRK(4))
COARSE = closure.CustomEquation(GRID, [0, 0, 0.1], 1.0)
BASELINE = closure.ContinuousModel(COARSE, SOLVER, DT)


class Reaction(torch.nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, u):
        return self.factor * (u - u**3)


def closed(factor):
    return closure.ContinuousModel(closure.ClosedEquation(COARSE, Reaction(factor)), SOLVER, DT)


@pytest.fixture(scope="module")
def data():
    """The fine equation has a reaction that the coarse one lacks."""
    fine = closure.ContinuousModel(closure.CustomEquation(GRID, [0, 0, 0.1], 1.0, [0, 1, 0, -1]), SOLVER, DT)
    return closure.Simulation(fine, closure.RandomWaves(3), lambda u: u).run([0], 4, 21)


@pytest.mark.parametrize("kind", ["rate", "step"])
def test_the_exact_term_scores_one(data, kind):
    terms = closure_terms(closed(1.0), BASELINE, data if kind == "rate" else data.without_derivatives())
    scores, transfers = a_priori(terms, closure.Evaluation(1))
    assert scores["kind"] == kind
    assert (scores["correlation"]["value"], scores["r2"]["value"]) == pytest.approx((1, 1), abs=1e-10)
    assert transfers["energy"]["learned"] == pytest.approx(transfers["energy"]["exact"], abs=1e-10)


def test_half_the_exact_term_has_the_same_correlation_and_three_quarters_of_r2():
    exact = torch.randn(6, 5, 2, 16).double()
    exact -= exact.mean((0, 1, 3), keepdim=True)
    found = agreement(exact, exact / 2)
    assert (found["correlation"]["value"], found["r2"]["value"]) == pytest.approx((1, 0.75))


def test_the_transfer_sums_to_the_change_of_resolved_energy(data):
    def energy(u):
        return u.square().mean() / 2

    _, transfers = a_priori(closure_terms(closed(0.0), BASELINE, data.without_derivatives()), closure.Evaluation(1))
    before, after = data.snapshots[:, :-1].flatten(0, 1), data.snapshots[:, 1:].flatten(0, 1)
    missed = (energy(after) - energy(BASELINE(before[:, :1, :1] * 0, before))) / DT
    assert sum(transfers["energy"]["exact"]) == pytest.approx(float(missed), rel=1e-9)

    # With rates, the resolved energy changes by the transfer and by the coarse equation's own dissipation.
    _, transfers = a_priori(closure_terms(closed(0.0), BASELINE, data), closure.Evaluation(1))
    u = data.snapshots.flatten(0, 1)
    change = (data.snapshots * data.derivatives).mean()
    assert sum(transfers["energy"]["exact"]) == pytest.approx(float(change - (u * COARSE.linear(u)).mean()), rel=1e-9)


@pytest.mark.parametrize(("rate", "share"), [(-1.0, 0.0), (1.0, 1.0)])
def test_damping_has_no_backscatter_and_growth_has_nothing_else(data, rate, share):
    terms = closure_terms(closed(1.0), BASELINE, data)
    scores, _ = a_priori(terms._replace(learned=rate * terms.state), closure.Evaluation(1))
    assert scores["backscatter"]["energy"]["learned"] == share


@given(st.lists(st.integers(1, 9), min_size=1, max_size=3), st.integers(0, 99))
def test_a_cross_spectrum_sums_to_the_mean_product(shape, seed):
    a, b = torch.randn(2, 3, 2, 2, *shape, generator=torch.Generator().manual_seed(seed)).double()
    assert_close(cross_spectrum(a, b).sum(-1), (a * b).flatten(2).mean(2))


def test_a_wave_in_a_long_box_falls_in_the_shell_of_its_wavenumber():
    grid = closure.Grid((16, 16), (2.0, 1.0))
    u = torch.cos(2 * math.pi * (3 * grid.centres(0) / 2 + 2 * grid.centres(-1)))[None, None, None]
    assert cross_spectrum(u, u, grid)[0, 0, 5] == pytest.approx(0.5)


def test_the_correlation_time_is_where_the_mean_curve_crosses():
    rates = torch.linspace(0.008, 0.012, 40).double()
    curves = 1 - rates[:, None] * torch.arange(1, 9)
    found, parts = correlation.correlation_time(curves, 0.955, 0.5), correlation.contributions(curves, 0.955, 0.5)
    assert found["value"] == pytest.approx(2.25) == float(parts.mean()) and not found["censored"]
    assert found["stderr"] == pytest.approx(float(parts.std()) / 40**0.5, rel=0.1)
    assert correlation.correlation_time(curves, 0.5, 0.5) == {"value": 4.0, "stderr": 0.0, "censored": True}
