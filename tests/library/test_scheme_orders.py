import math

import numpy as np
import pytest
import torch
from library_cases import SCHEMES, Field, assert_close, closed, dense_matrix, network, noise, times

from closure.equations import ClosedEquation, Equation, KuramotoSivashinsky
from closure.grid import Grid
from closure.linear import Linear
from closure.solvers import FixedSolver

# The order, and a number of steps at which the leading error term dominates but rounding does not.
ORDERS = {
    "Euler": (1, 64),
    "Midpoint": (2, 32),
    "RK4": (4, 16),
    "SSPRK54": (4, 16),
    "Tsit5": (5, 64),
    "Vern7": (7, 16),
    "ETDRK1": (1, 64),
    "ETDRK2": (2, 32),
    "ETDRK3": (3, 32),
    "ETDRK4": (4, 16),
    "ETDRK4-Krogstad": (4, 16),
    "KenCarp47-linear": (4, 16),
    "KenCarp47-newton": (4, 16),
    "KenCarp47-anderson": (4, 16),
    "Rodas4P": (4, 16),
}


class Manufactured(Equation):
    """Its source makes `exact` the solution once `term` is added as the network."""

    def __init__(self, grid, symbol, term):
        super().__init__(grid, Linear(grid, symbol))
        self.x, self.term = grid.centres(), term

    def exact(self, t):
        return torch.sin(self.x - 2 * t) + 0.5 * torch.cos(2 * self.x + t)

    def explicit(self, t, u):
        v, rate = self.exact(t), -2 * torch.cos(self.x - 2 * t) - 0.5 * torch.sin(2 * self.x + t)
        return torch.cos(t) * (v * v - u * u) + rate - self.linear(v) - self.term(v)


@torch.no_grad()
def observed_order(name, dispersion):
    grid, t = Grid(6, 2 * math.pi), times(0.2, 1.1)
    k, term = grid.wavenumbers(), network(grid)
    base, steps = Manufactured(grid, -0.3 * k**2 + 1j * dispersion * k**3, term), ORDERS[name][1]
    solvers = [
        FixedSolver(SCHEMES[name], 1 / count).bind(ClosedEquation(base, term), 1.0) for count in (steps, 2 * steps)
    ]
    coarse, fine = ((solve(t, base.exact(t)) - base.exact(t + 1)).norm() for solve in solvers)
    return math.log2(coarse / fine)


@pytest.mark.parametrize("name", SCHEMES)
def test_order_on_a_nonlinear_non_autonomous_problem(name):
    assert SCHEMES[name].order == ORDERS[name][0]
    assert observed_order(name, dispersion=0) == pytest.approx(ORDERS[name][0], abs=0.3)


@pytest.mark.parametrize("name", ["ETDRK1", "ETDRK2", "ETDRK3", "ETDRK4", "KenCarp47-linear"])
def test_order_with_a_dispersive_symbol(name):
    assert observed_order(name, dispersion=0.7) == pytest.approx(ORDERS[name][0], abs=0.3)


@pytest.mark.parametrize("name", [name for name, scheme in SCHEMES.items() if scheme.has_error_estimate])
@torch.no_grad()
def test_error_estimate_shrinks_at_the_order(name):
    scheme, h = SCHEMES[name], 0.1 if name == "Vern7" else 0.02
    coarse, fine = (scheme.step_with_error(closed(), times(0.2), noise(1, 1, 5), size)[1].norm() for size in (h, h / 2))
    assert math.log2(coarse / fine) == pytest.approx(scheme.order, abs=0.3)


@pytest.mark.parametrize("name", [name for name in SCHEMES if not name.startswith("ETDRK")])
@torch.no_grad()
def test_each_sample_may_take_its_own_step_or_none(name):
    scheme, equation, t, u = SCHEMES[name], closed(), times(0.1, 0.7), noise(2, 1, 5)
    together = scheme.step(equation, t, u, times(0.05, 0))
    assert_close(together[:1], scheme.step(equation, t[:1], u[:1], 0.05))
    assert_close(together[1:], u[1:])


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize("cells", [8, 9])
def test_etdrk_is_exact_for_a_stiff_linear_equation_with_a_constant_source(order, cells):
    source, u = noise(1, 1, cells, seed=1), noise(1, 1, cells)
    equation = Field(lambda t, u: source, cells)
    equation.linear = KuramotoSivashinsky(Grid(cells, 4.0)).linear
    generator = torch.zeros(cells + 1, cells + 1, dtype=torch.float64)
    generator[:-1, :-1], generator[:-1, -1] = dense_matrix(equation.linear, cells), source.flatten()
    flow = torch.linalg.matrix_exp(0.5 * generator)
    found = SCHEMES[f"ETDRK{order}"].step(equation, times(0), u, 0.5)
    assert_close(found.flatten(), flow[:-1, :-1] @ u.flatten() + flow[:-1, -1])


@pytest.mark.parametrize("name", ["KenCarp47-linear", "KenCarp47-newton", "Rodas4P"])
@torch.no_grad()
def test_implicit_schemes_damp_the_stiffest_modes(name):
    equation = Field(lambda t, u: 0 * u)
    equation.linear = Linear(equation.grid, torch.tensor([-1e5]))
    assert SCHEMES[name].step(equation, times(0), noise(1, 1, 4), 1.0).abs().max() < 1e-3


def test_rk4_is_the_classical_method():
    f, t, u, h = closed(), times(0.3), noise(1, 1, 5), 0.4
    k1 = f(t, u)
    k2 = f(t + h / 2, u + h / 2 * k1)
    k3 = f(t + h / 2, u + h / 2 * k2)
    k4 = f(t + h, u + h * k3)
    assert_close(SCHEMES["RK4"].step(f, t, u, h), u + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4))
    z = np.array([-2.0, 1j, 0.3 - 0.5j])
    assert np.allclose(
        SCHEMES["RK4"].amplification(torch.from_numpy(z)).numpy(), 1 + z + z**2 / 2 + z**3 / 6 + z**4 / 24
    )


@pytest.mark.parametrize("name", SCHEMES)
@torch.no_grad()
def test_single_precision_stays_single_and_close(name):
    t, u = times(0.2), noise(1, 1, 5)
    found = SCHEMES[name].step(closed().float(), t.float(), u.float(), 0.1)
    assert found.dtype == torch.float32
    assert_close(found.double(), SCHEMES[name].step(closed(), t, u, 0.1), 2e-5)


@pytest.mark.parametrize("name", ["ETDRK4", "KenCarp47-linear"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_coefficients_first_used_under_inference_mode_still_serve_training(name, dtype):
    equation, t, u = closed().to(dtype), times(0.2).to(dtype), noise(1, 1, 5).to(dtype)
    with torch.inference_mode():
        SCHEMES[name].step(equation, t, u, 0.1)
    SCHEMES[name].step(equation, t, u, 0.1).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in equation.parameters())
