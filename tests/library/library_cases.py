"""Small problems, most with a known answer, that the library's tests share."""

import numpy as np
import torch
from scipy.integrate import solve_ivp
from torch import nn

from closure.data import Trajectories
from closure.equations import ClosedEquation, Equation
from closure.grid import Grid
from closure.linear import Stencil
from closure.models import ContinuousModel, Model
from closure.networks import ConvNet
from closure.solvers import ETDRK, FixedSolver, KenCarp47, Rodas4P, RungeKutta

SCHEMES = {
    **{name: RungeKutta(name) for name in ("Euler", "Midpoint", "RK4", "SSPRK54", "Tsit5", "Vern7")},
    **{f"ETDRK{order}": ETDRK(order) for order in (1, 2, 3, 4)},
    "ETDRK4-Krogstad": ETDRK(krogstad=True),
    **{f"KenCarp47-{implicit}": KenCarp47(implicit) for implicit in ("linear", "newton", "anderson")},
    "Rodas4P": Rodas4P(),
}


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


def times(*values):
    return tensor(values).view(-1, 1, 1)


def assert_close(found, expected, tolerance=1e-11):
    expected = expected if isinstance(expected, torch.Tensor) else tensor(expected)
    torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance)


def relative_error(found, expected):
    return float(((found - expected).norm() / expected.norm()).detach())


def network(grid, inputs=1, outputs=1, hidden=(2,), width=3, size=0.4, **options):
    """Biases are random too, so that a test notices when one is mishandled."""
    result = ConvNet(grid, inputs, outputs, hidden, width, **options).double()
    with torch.no_grad():
        for seed, parameter in enumerate(result.parameters(), 100):
            parameter.copy_(size * noise(*parameter.shape, seed=seed))
    return result


def trajectories(snapshots, dt=0.1, derivatives=None):
    return Trajectories(snapshots, dt, 0.5 * torch.arange(len(snapshots), dtype=torch.float64), derivatives)


def dense_matrix(function, cells):
    return function(torch.eye(cells, dtype=torch.float64)[:, None])[:, 0].T.detach()


class Forced(Equation):
    """Advection, diffusion, a reaction and a forcing: smooth, nonlinear and not autonomous."""

    def __init__(self, grid):
        super().__init__(grid, Stencil(grid, [0.5, -0.8, 0.3]))

    def explicit(self, t, u):
        return torch.cos(2 * t) * (1 + u) - 0.5 * u * u.roll(1, -1).sin()


def closed(cells=5, hidden=0, decay=0.0):
    grid = Grid(cells, 1.0)
    return ClosedEquation(Forced(grid), network(grid, 1 + hidden, 1 + hidden), hidden=hidden, decay=decay)


def rk4_model(equation, dt=0.1, warmup=1):
    return ContinuousModel(equation, FixedSolver(SCHEMES["RK4"]), dt, warmup)


class Field(Equation):
    """du/dt = function(t, u)."""

    def __init__(self, function, cells=4):
        super().__init__(Grid(cells, 1.0))
        self.function = function

    def explicit(self, t, u):
        return self.function(t, u)


class Map(Model):
    """u+ = function(t, u)."""

    def __init__(self, function, dt=0.1):
        super().__init__(dt, observed=1, hidden=0, warmup=1)
        self.function = function

    def forward(self, t, state):
        return self.function(t, state)


class Mixing(nn.Module):
    """One matrix applied to the channels of every cell."""

    def __init__(self, matrix):
        super().__init__()
        self.matrix = nn.Parameter(tensor(matrix))

    def forward(self, u):
        return self.matrix @ u


def scipy_solution(equation, start_time, u, span, **options):
    """One sample, solved by SciPy's order-8 method far beyond the accuracy of anything under test."""

    def slope(t, values):
        with torch.no_grad():
            return equation(times(t), torch.from_numpy(np.ascontiguousarray(values)).view(u.shape)).flatten().numpy()

    interval = (start_time, start_time + span)
    return solve_ivp(slope, interval, u.detach().flatten().numpy(), "DOP853", rtol=1e-12, atol=1e-13, **options)
