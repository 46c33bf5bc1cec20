"""The two forms of the Navier-Stokes equations, and the operators of a grid with several axes."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import closure
from closure.data.filters import face_average, resampled
from closure.equations.probes import is_symmetric
from closure.equations.symmetries import find_symmetries
from closure.rollout import rollout

FORMS = [closure.NavierStokes, closure.StaggeredFlow]
ZERO = torch.zeros(1, 1, 1, 1).double()


def box(cells, extent=2 * math.pi):
    return closure.Grid(cells if isinstance(cells, tuple) else (cells, cells), extent)


def random_flow(equation, seed=0, wavenumber=2.0):
    return torch.from_numpy(closure.RandomFlow(wavenumber, 1.0)(equation, np.random.default_rng(seed)))[None]


def solve(equation, u, time, steps):
    scheme = closure.ETDRK(4) if equation.is_spectral else closure.RungeKutta("RK4")
    return closure.ContinuousModel(equation, closure.FixedSolver(scheme, time / steps), time)(ZERO, u)


def test_taylor_green_decays_at_its_rate():
    grid = box(16)
    u = (2 * grid.centres(0).sin() * grid.centres(1).sin())[None, None]
    assert_close(solve(closure.NavierStokes(grid, 0.1), u, 1.0, 4), math.exp(-0.2) * u)


def test_the_laminar_kolmogorov_flow_is_steady():
    grid, speed = box(32), 1 / (16 * 0.01 + 0.1)
    vorticity = (-4 * speed * (4 * grid.centres(1)).cos()).expand(1, 1, 32, 32)
    assert closure.NavierStokes(grid, 0.01, 0.1, 1.0)(ZERO, vorticity).abs().max() < 1e-10
    errors = []
    for cells in (32, 64):
        fine = (-4 * speed * (4 * box(128).centres(1)).cos()).expand(1, 1, 128, 128)
        u = face_average(fine, (cells, cells), grid.domain_extent)
        errors.append(closure.StaggeredFlow(box(cells), 0.01, 0.1, 1.0)(ZERO, u).square().mean().sqrt())
    assert math.log2(errors[0] / errors[1]) == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("dealiasing", ["two_thirds", "three_halves", "none", 1.25])
def test_advection_is_that_of_the_formula(dealiasing):
    grid = box((24, 18), (2 * math.pi, math.pi))
    x, y = grid.centres(0), grid.centres(1)
    # For psi = sin x + cos 2y + sin(2x + 2y).
    u, v = -2 * (2 * y).sin() + 2 * (2 * x + 2 * y).cos(), -x.cos() - 2 * (2 * x + 2 * y).cos()
    vorticity = x.sin() + 4 * (2 * y).cos() + 8 * (2 * x + 2 * y).sin()
    slopes = x.cos() + 16 * (2 * x + 2 * y).cos(), -8 * (2 * y).sin() + 16 * (2 * x + 2 * y).cos()
    found = closure.NavierStokes(grid, dealiasing=dealiasing).explicit(ZERO, vorticity[None, None])
    assert_close(found[0, 0], -u * slopes[0] - v * slopes[1])


@given(st.integers(6, 13), st.integers(6, 13), st.sampled_from(["two_thirds", "three_halves", "staggered"]))
def test_advection_conserves_energy_and_the_spectral_form_enstrophy(nx, ny, form):
    grid = box((nx, ny), (1.0, 1.7))
    equation = (
        closure.StaggeredFlow(grid, 0.0) if form == "staggered" else closure.NavierStokes(grid, 0, dealiasing=form)
    )
    noise = torch.randn(2, equation.channels, nx, ny, generator=torch.Generator().manual_seed(nx)).double()
    rate = equation(ZERO, u := equation.constrained(noise))
    for name, dual in equation.quadratics(u).items():
        if (form, name) != ("staggered", "enstrophy"):
            assert abs((dual * rate).sum()) < 1e-12 * dual.norm() * rate.norm()
    if form == "staggered":
        assert equation.divergence(rate).abs().max() < 1e-10 * rate.abs().max()


@pytest.mark.parametrize("form", FORMS)
def test_fourth_order_in_time(form):
    equation = form(box(16), 0.01, 0.1, 1.0)
    coarse, middle, fine = (solve(equation, random_flow(equation), 0.4, steps) for steps in (8, 16, 32))
    assert math.log2((coarse - middle).norm() / (middle - fine).norm()) == pytest.approx(4, abs=0.2)


def test_the_staggered_form_converges_to_the_spectral_one_at_second_order():
    spectral = closure.NavierStokes(box(128), 0.01, 0.1, 1.0)
    start, errors = random_flow(spectral, wavenumber=1.5), []
    end = solve(spectral, start, 0.2, 8)
    for cells in (32, 64):
        before, after = (face_average(w, (cells, cells), spectral.grid.domain_extent) for w in (start, end))
        errors.append((solve(closure.StaggeredFlow(box(cells), 0.01, 0.1, 1.0), before, 0.2, 8) - after).std())
    assert math.log2(errors[0] / errors[1]) == pytest.approx(2, abs=0.15)


def test_it_tracks_exponax():
    exponax, jax = pytest.importorskip("exponax"), pytest.importorskip("jax")
    grid = closure.Grid((64, 64), 2 * math.pi, -math.pi / 64)  # whose first point is 0
    equation = closure.NavierStokes(grid, 0.05, 0.1, 1.0)
    start = random_flow(equation)
    with jax.enable_x64():
        options = {"diffusivity": 0.05, "drag": -0.1, "injection_mode": 4, "injection_scale": -1.0, "order": 4}
        stepper = exponax.stepper.KolmogorovFlowVorticity(2, 2 * math.pi, 64, 0.01, **options)
        # Its vorticity is u_y - v_x.
        theirs = -torch.tensor(np.array(exponax.repeat(stepper, 100)(-start[0].numpy())))
    assert (solve(equation, start, 1.0, 100)[0] - theirs).norm() < 1e-4 * theirs.norm() < 1e-3 * (theirs - start).norm()


def test_face_averages_have_no_divergence_and_compose():
    grid = box((24, 12), (2.0, 3.0))
    vorticity = random_flow(closure.NavierStokes(grid), wavenumber=4.0)
    fine, coarse = (face_average(vorticity, shape, grid.domain_extent) for shape in ((12, 12), (4, 3)))
    assert closure.StaggeredFlow(box((4, 3), (2.0, 3.0))).divergence(coarse).abs().max() < 1e-12 < coarse.std()
    assert_close(face_average(fine, (4, 3)), coarse)


def test_the_centred_cutoff_gives_the_values_at_the_centres():
    def waves(grid, shortest):
        return (3 * grid.centres(0) + 1).sin() * (2 * grid.centres(1)).cos() + shortest * (7 * grid.centres(1)).sin()

    assert_close(closure.spectral_centred(waves(box(32), 1), (8, 12)), waves(box((8, 12)), 0))
    assert_close(resampled(waves(box(16), 1), (32, 24)), waves(box((32, 24)), 1))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("forcing", "count"), [(0.0, 7), (1.0, 3)])
def test_the_symmetries_of_the_flow_are_found(form, forcing, count):
    equation = form(box(16), 0.01, 0.1, forcing)
    u = random_flow(equation)
    found = find_symmetries(equation, lambda image: is_symmetric(equation, image, torch.zeros(1).double(), u))
    assert len(found) == count
    for image in found:
        assert_close(solve(equation, image(u), 0.1, 2), image(solve(equation, u, 0.1, 2)))


def test_a_viscosity_for_each_trajectory():
    grid, viscosities = box(12), torch.tensor([0.01, 0.1]).double()
    u = random_flow(closure.NavierStokes(grid)).repeat(2, 1, 1, 1)
    given = closure.Conditions({"nu": viscosities.view(2, 1, 1, 1, 1)}, torch.zeros(2).double())
    model = closure.ContinuousModel(
        closure.NavierStokes(grid, "nu", 0.1), closure.FixedSolver(closure.ETDRK(4), 0.05), 0.1
    )
    found = rollout(model, u[:, None], 1, conditions=given)[:, 0]
    assert_close(found[1:], solve(closure.NavierStokes(grid, 0.1, 0.1), u[:1], 0.1, 2))


@pytest.mark.parametrize(
    "slip",
    [
        lambda grid, u: grid.wavenumbers(),
        lambda grid, u: grid.centres(),
        lambda grid, u: grid.face_values(u),
        lambda grid, u: grid.divergence(u),
        lambda grid, u: grid.pad(u, 1, 1),
        lambda grid, u: grid.neighbours(u, 1, 1),
        lambda grid, u: closure.Stencil(grid, [1, -2, 1]),
        lambda grid, u: closure.Linear(grid, torch.ones(5)),
        lambda grid, u: closure.Linear(grid, torch.ones(8, 8)),
        lambda grid, u: closure.Burgers(grid),
        lambda grid, u: closure.KuramotoSivashinsky(grid),
        lambda grid, u: closure.KortewegDeVries(grid),
        lambda grid, u: closure.Lorenz96(grid),
        lambda grid, u: closure.NavierStokes(closure.Grid(8, 1.0)),
    ],
)
def test_nothing_acts_on_one_axis_unasked(slip):
    with pytest.raises(closure.SetupError):
        slip(box(8), torch.zeros(1, 1, 8, 8))


@pytest.mark.parametrize("axis", [0, 1])
def test_each_operator_acts_along_its_axis_as_it_does_in_1d(axis):
    grid, u = box((6, 8), (1.0, 3.0)), torch.randn(2, 1, 6, 8).double()
    line, lines = closure.Grid(grid.shape[axis], grid.domain_extent[axis]), u.movedim(2 + axis, -1)
    for scheme in ("spectral", "finite_difference"):
        expected = closure.derivative(line, None, 3, scheme)(lines).movedim(-1, 2 + axis)
        operator = closure.derivative(grid, axis, 3, scheme)
        assert_close(operator(u), expected)
        assert_close(closure.Linear.__call__(operator, u), expected)
    expected = line.divergence(line.face_values(lines)[0]).movedim(-1, 2 + axis)
    assert_close(grid.divergence(grid.face_values(u, axis)[0], axis), expected)


@pytest.mark.parametrize(("scheme", "tolerance"), [("spectral", 1e-9), ("finite_difference", 0.1)])
def test_a_custom_equation_in_2d(scheme, tolerance):
    grid = box(64)
    phase = (grid.centres(0) + 2 * grid.centres(1))[None, None]
    equation = closure.CustomEquation(grid, [0, 0.5, 0.1, 0, -0.01], 1.0, scheme=scheme, direction=[1.0, -2.0])
    expected = -1.5 * phase.cos() - (0.5 + 0.25) * phase.sin() + 3 * phase.sin() * phase.cos()
    assert_close(equation(ZERO, phase.sin()), expected, rtol=0, atol=tolerance)


def test_scores_over_fewer_cells_coarsen_every_axis():
    assert closure.Evaluation(1, cells=4).scored(torch.zeros(1, 1, 1, 8, 8)).shape == (1, 1, 1, 4, 4)
