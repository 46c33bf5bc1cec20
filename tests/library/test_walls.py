"""Equations, solvers, filters and networks between Dirichlet and Neumann walls."""

import math
from functools import partial

import numpy as np
import pytest
import torch

import closure
from benchmarks.wall_orders import KINDS, LENGTH, ORIGIN, VISCOSITY, front, moving_front, orders
from closure.calibration.probes import require_ends_apart
from closure.conditions import Conditions
from closure.data.wall_filters import between_walls, values_at_walls
from closure.evaluation.spectra import cross_spectrum
from closure.rollout import rollout


def wall_values(solution, kinds):
    return [solution(x)[kind == "neumann"] for x, kind in zip((ORIGIN, ORIGIN + LENGTH), kinds, strict=True)]


def grid_for(solution, kinds, cells):
    return closure.WalledGrid(cells, LENGTH, ORIGIN, kinds, [*map(float, wall_values(solution, kinds))])


def solve(equation, u, duration, steps, scheme=None):
    solver = closure.FixedSolver(scheme or closure.ETDRK(4), duration / steps)
    return solver.bind(equation, duration)(u.new_zeros(len(u), 1, 1), u)


def custom(grid, **terms):
    return closure.Walled(partial(closure.CustomEquation, **terms), grid)


class FluxForm(closure.Equation):
    """As a user would write it, with no thought of walls: it pads a flux, and reads positions."""

    def __init__(self, grid):
        super().__init__(grid, closure.Stencil(grid, [VISCOSITY / grid.spacing[-1] ** 2 * w for w in (1, -2, 1)]))
        self.bottom = front(grid.centres())[0]

    def explicit(self, t, u):
        left, right = self.grid.face_values(u * u / 2)
        return -self.grid.divergence((left + right) / 2) + (self.bottom - u)


BURGERS = {
    "spectral": partial(closure.CustomEquation, linear=[0, 0, VISCOSITY], convection=1),
    "differences": partial(closure.CustomEquation, linear=[0, 0, VISCOSITY], convection=1, scheme="finite_difference"),
    "own": FluxForm,
}


@pytest.mark.parametrize("kinds", KINDS, ids="-".join)
@pytest.mark.parametrize("form", BURGERS)
def test_a_standing_front_is_kept_to_second_order(form, kinds):
    errors = []
    for cells in (32, 64):
        grid = grid_for(front, kinds, cells)
        exact = front(grid.centres())[0].view(1, 1, -1)
        errors.append((solve(closure.Walled(BURGERS[form], grid), exact, 0.2, 10) - exact).abs().max())
    assert orders(errors)[0] > 1.85


@pytest.mark.parametrize("scheme", ["spectral", "finite_difference"])
@pytest.mark.parametrize("kinds", KINDS, ids="-".join)
def test_advection_and_decay_have_second_order(kinds, scheme):
    def steady(x):
        u = torch.as_tensor(2 * x, dtype=torch.float64).exp()
        return u, 2 * u

    errors = []
    for cells in (32, 64):
        grid = grid_for(steady, kinds, cells)
        exact, equation = steady(grid.centres())[0].view(1, 1, -1), custom(grid, linear=[-1, -0.5, 0.5], scheme=scheme)
        errors.append((solve(equation, exact, 0.2, 10) - exact).abs().max())
    assert orders(errors)[0] > 1.85


@pytest.mark.parametrize("kinds", KINDS, ids="-".join)
def test_the_three_pieces_of_a_stencil_sum_to_it_on_ghost_cells(kinds):
    grid = closure.WalledGrid(32, 3.0, boundary=kinds, wall_values=[0.7, -1.3])
    terms = {"linear": [0.3, 0.5, -1, 0, -0.1], "scheme": "finite_difference"}
    u, t = torch.randn(2, 1, 32, generator=torch.Generator().manual_seed(0)).double(), torch.zeros(2, 1, 1).double()
    expected = closure.CustomEquation(closure.Grid(32, 3.0), **terms)(t, grid.with_ghosts(t, u, 2))[..., 2:-2]
    torch.testing.assert_close(custom(grid, **terms)(t, u), expected, rtol=0, atol=1e-7)


def test_the_total_changes_by_the_flux_through_neumann_walls():
    equation = custom(closure.WalledGrid(16, 2.0, boundary="neumann", wall_values=[1, 4]), linear=[0, 0, 0.5])
    end = solve(equation, torch.zeros(1, 1, 16).double(), 3.0, 1)
    assert float(end.mean()) * 2.0 == pytest.approx(0.5 * (4 - 1) * 3.0, rel=1e-10)


@pytest.mark.parametrize("scheme", [closure.ETDRK(4), closure.KenCarp47()], ids=lambda scheme: scheme.name)
def test_stiff_solvers_keep_their_order(scheme):
    equation = closure.Walled(BURGERS["differences"], grid_for(front, ("dirichlet", "neumann"), 32))
    start = torch.from_numpy(closure.RandomWaves(1, 0.5)(equation, np.random.default_rng(0)))[None]
    start = solve(equation, start, 0.1, 40)
    *results, exact = (solve(equation, start, 0.04, steps, scheme) for steps in (8, 16, 64))
    assert orders([(result - exact).norm() for result in results])[0] > 3.4


@pytest.mark.parametrize("kinds", KINDS[1:3], ids="-".join)
def test_a_moving_front_has_second_order_with_wall_values_that_change(kinds):
    runs = (moving_front(kinds, cells) for cells in (16, 32))
    assert orders([(u - exact).abs().max() for u, exact in runs])[0] > 1.85


@pytest.mark.parametrize("scheme", [closure.ETDRK(4), closure.KenCarp47()], ids=lambda scheme: scheme.name)
def test_changing_wall_values_leave_the_error_in_time_below_that_in_space(scheme):
    """Without the lift, it is 50 to 80 times as large."""
    (u, exact), (finer, _) = (moving_front(KINDS[0], 64, steps, scheme) for steps in (1, 2))
    assert (u - finer).abs().max() < 0.05 * (finer - exact).abs().max()


def test_a_condition_that_varies_in_space_reaches_the_ghost_cells():
    class Slope(closure.Equation):
        def explicit(self, t, u, conditions):
            left, right = self.grid.face_values(conditions["bottom"])
            return self.grid.divergence((left + right) / 2) + 0 * u

    grid, time = closure.WalledGrid(16, 1.0), torch.zeros(1).double()
    bottom, u = (3 * grid.centres()).view(1, 1, 1, -1), torch.zeros(1, 1, 16).double()
    with Conditions({"bottom": bottom}, time).at(time, u):
        torch.testing.assert_close(closure.Walled(Slope, grid)(time.view(1, 1, 1), u), u + 3)


class Water(closure.Equation):
    channels = 2

    def __init__(self, grid):
        diffusion = torch.tensor([[0.02], [0.01]], dtype=torch.float64)
        super().__init__(grid, closure.Linear(grid, -diffusion * grid.wavenumbers(nyquist=True) ** 2))

    def explicit(self, t, u):
        h, v = u[:, :1], u[:, 1:]
        left, right = self.grid.face_values(torch.cat([h * v, v**2 / 2 + h], 1))
        return -self.grid.divergence((left + right) / 2)


def test_a_basin_is_half_of_a_periodic_domain():
    grid = closure.WalledGrid(16, 2.0, boundary=[["neumann", "dirichlet"]] * 2)
    basin = closure.Walled(Water, grid)
    u = torch.from_numpy(closure.RandomWaves(2, 0.2)(basin, np.random.default_rng(0)) + np.array([[1], [0]]))[None]
    whole = solve(Water(closure.Grid(32, 4.0)), grid.period(u), 1.0, 10)
    torch.testing.assert_close(solve(basin, u, 1.0, 10), whole[..., :16], rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("term", "fault"),
    [
        (lambda self, u: u - u.mean(-1, keepdim=True), "sum over the domain"),
        (lambda self, u: torch.fft.irfft(1j * self.grid.wavenumbers() * torch.fft.rfft(u)), "FFT"),
        (lambda self, u: u * torch.linspace(0, 1, self.grid.shape[0]), "number of cells"),
        (lambda self, u: u * torch.ones(16), "fails on a grid with ghost cells"),
    ],
)
def test_terms_that_ghost_cells_cannot_serve_are_refused(term, fault):
    class Mine(closure.Equation):
        def explicit(self, t, u):
            return term(self, u)

    with pytest.raises(closure.SetupError, match=fault):
        closure.Walled(Mine, closure.WalledGrid(16, 1.0))


def test_what_would_be_wrong_at_walls_is_refused():
    grid = closure.WalledGrid(16, 1.0, wall_values=5.0)
    heat = custom(grid, linear=[0, 0, 1])
    attempts = {
        r"closure.Walled\(Burgers": lambda: closure.Burgers(grid),
        "odd derivative": lambda: closure.Walled(closure.KortewegDeVries, grid),
        "no diffusion": lambda: custom(grid, convection=1),
        "for 2 fields": lambda: custom(closure.WalledGrid(16, 1.0, wall_values=[[0, 1], 0]), linear=[1]),
        "must be one of dirichlet": lambda: closure.WalledGrid(16, 1.0, boundary=["periodic", "neumann"]),
        "conserve energy": lambda: closure.EnergyConservingClosure(heat, 1, 1),
        "joins the two ends": lambda: require_ends_apart(
            torch.nn.Conv1d(1, 1, 3, padding=1, padding_mode="circular"), 1, grid
        ),
    }
    for message, attempt in attempts.items():
        with pytest.raises(closure.SetupError, match=message):
            attempt()


@pytest.mark.parametrize("kinds", KINDS, ids="-".join)
def test_random_waves_meet_the_walls(kinds):
    equation = custom(closure.WalledGrid(2048, 2.0, 1.0, kinds, [0.7, -1.3]), linear=[0, 0, 1])
    u = torch.from_numpy(closure.RandomWaves(2)(equation, np.random.default_rng(0)))
    found = {
        "dirichlet": values_at_walls(u)[0],
        "neumann": values_at_walls(torch.gradient(u, dim=1, edge_order=2)[0])[0] * 1024,
    }
    assert [float(found[kind][end]) for end, kind in enumerate(kinds)] == pytest.approx([0.7, -1.3], abs=1e-3)


@pytest.mark.parametrize("kinds", KINDS, ids="-".join)
@pytest.mark.parametrize("cells", [16, 24])
def test_filters_damp_the_modes_of_the_walls_and_give_values_at_the_centres(kinds, cells):
    fine, coarse = (closure.WalledGrid(n, 1.0, boundary=kinds) for n in (256, cells))
    k = math.pi * (3 - 0.5 * (kinds[0] != kinds[1]))

    def field(grid, amplitude=1.0):
        x = grid.centres().view(1, 1, -1)
        return (
            2 + x * ("neumann" not in kinds) + amplitude * (k * x).sin()
            if kinds[0] == "dirichlet"
            else 2 + amplitude * (k * x).cos()
        )

    damping = math.exp(-((k / cells) ** 2) / 24)
    for coarsen, amplitude in ((closure.subsample, 1), (closure.spectral_cutoff, 1), (closure.gaussian, damping)):
        found = between_walls(coarsen, coarse)(field(fine), [cells])
        torch.testing.assert_close(found, field(coarse, amplitude), rtol=0, atol=1e-5)


def test_a_network_sees_each_wall_alone_and_sends_flux_only_through_a_dirichlet_one():
    torch.manual_seed(0)
    u = torch.randn(1, 1, 32)
    for kinds in KINDS:
        network = closure.ConvNet(closure.WalledGrid(32, 1.0, boundary=kinds), hidden=[4], difference=True)
        by_cell = torch.autograd.functional.jacobian(lambda x, network=network: network(x).sum(), u).flatten().abs()
        assert [bool(by_cell[end] > 1e-5) for end in (0, -1)] == [kind == "dirichlet" for kind in kinds]
        assert by_cell[8:-8].max() < 1e-5


def test_the_spectrum_between_walls_has_no_jump_in_it():
    u = (3 * math.pi * closure.Grid(16, 1.0).centres()).cos().view(1, 1, 1, -1)
    torch.testing.assert_close(
        cross_spectrum(u, u / 2, closure.WalledGrid(16, 1.0, boundary="neumann"))[0, 0], torch.eye(16).double()[3] / 4
    )


def test_the_kernels_give_plain_values_and_gradients_with_latent_channels():
    torch.manual_seed(0)
    grid = closure.WalledGrid(16, 1.0, boundary=["dirichlet", "neumann"], wall_values=["a", 0.5])
    given = Conditions({"a": torch.rand(2, 4, 1, 1).double()}, torch.zeros(2).double(), 0.01)
    network = closure.ConvNet(grid, 2, 2, [4], 3, difference=True).double()
    equation = closure.ClosedEquation(custom(grid, linear=[0, 0.2, 0.05], convection=1), network, hidden=1)
    model, past = (
        closure.ContinuousModel(equation, closure.FixedSolver(closure.ETDRK(2)), 0.01),
        torch.rand(2, 1, 1, 16).double(),
    )

    def result():
        run = rollout(model, past, 3, torch.zeros(2).double(), conditions=given)
        return run, torch.autograd.grad(run.square().sum(), list(network.parameters()))

    accelerator = closure.Accelerator(True)
    with accelerator.active(label="walls"):
        found = result()
    assert accelerator.routes()["walls"].tier == "kernels"
    torch.testing.assert_close(found, result())
