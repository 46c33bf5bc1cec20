"""How well data satisfies an equation."""

from typing import NamedTuple

import torch

from closure.data.filters import spectral_cutoff
from closure.data.trajectories import Trajectories
from closure.equations import Equation
from closure.solvers.automatic import longest_step, suitable_scheme
from closure.solvers.fixed import FixedSolver
from closure.tensors import per_sample

KEPT_SHARE, FEWEST_KEPT = 0.25, 16


class Residual(NamedTuple):
    """`relative` is 0 for a perfect fit and 1 for an equation that predicts no change at all."""

    relative: float
    speed: float  # the multiple of the predicted change that fits the true one best
    at_best_speed: float


@torch.no_grad()
def residual(equation: Equation, pairs: Trajectories) -> Residual:
    """The error of the equation over one snapshot interval, relative to the change in that time.

    Only the lowest Fourier modes count, since noise at the scale of the grid says nothing about the equation.
    """
    before, after = pairs.snapshots[:, 0], pairs.snapshots[:, 1]
    t, scheme = per_sample(pairs.start_times, before), suitable_scheme(equation)
    solver = FixedSolver(scheme, longest_step(scheme, equation, pairs.dt, t, before, tolerance=1e-3))
    kept = [max(round(KEPT_SHARE * cells), min(cells, FEWEST_KEPT)) for cells in equation.grid.shape]
    true, predicted = (spectral_cutoff(u - before, kept) for u in (after, solver.bind(equation, pairs.dt)(t, before)))
    speed = (true * predicted).sum() / predicted.square().sum()
    relative, at_best_speed = ((true - factor * predicted).norm() / true.norm() for factor in (1, speed))
    return Residual(float(relative), float(speed), float(at_best_speed))
