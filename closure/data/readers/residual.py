"""How well data satisfies an equation."""

from typing import NamedTuple

import torch
from torch import Tensor

from closure.data.filters import spectral_cutoff
from closure.data.trajectories import Trajectories
from closure.equations import Equation
from closure.solvers.automatic import longest_step, suitable_scheme
from closure.solvers.fixed import FixedSolver
from closure.tensors import per_sample
from closure.units import along_fields, deviation

KEPT_SHARE, FEWEST_KEPT = 0.25, 16
# A clock is wrong if it is off by one of these shares, and setting it right leaves at most that share of the residual.
WRONG_CLOCKS = ((0.01, 0.2), (0.05, 0.7))
SPEED_ITERATIONS = 3


class Residual(NamedTuple):
    """`relative` is 0 for a perfect fit and 1 for an equation that predicts no change at all."""

    relative: float
    speed: float  # how many times as fast as the equation the data changes
    at_best_speed: float

    @property
    def has_wrong_clock(self) -> bool:
        misfit = min(self.relative, 1)
        return any(abs(self.speed - 1) > off and self.at_best_speed < left * misfit for off, left in WRONG_CLOCKS)


@torch.no_grad()
def residual(equation: Equation, pairs: Trajectories) -> Residual:
    """The error of the equation over one snapshot interval, relative to the change in that time.

    Only the lowest Fourier modes count, since noise at the scale of the grid says nothing about the equation. Each
    field counts in its own deviations.
    """
    before, after = pairs.snapshots[:, 0], pairs.snapshots[:, 1]
    t, scheme = per_sample(pairs.start_times, before), suitable_scheme(equation)
    solver = FixedSolver(scheme, longest_step(scheme, equation, pairs.dt, t, before, tolerance=1e-3))
    kept = [max(round(KEPT_SHARE * cells), min(cells, FEWEST_KEPT)) for cells in equation.grid.shape]
    scale = along_fields(deviation(before), before)

    def change(end: Tensor) -> Tensor:
        return spectral_cutoff((end - before) / scale, kept)

    true, predicted = change(after), change(solver.bind(equation, pairs.dt)(t, before))
    relative, speed = float((true - predicted).norm() / true.norm()), 1.0
    for iteration in range(SPEED_ITERATIONS):
        factor = (true * predicted).sum() / predicted.square().sum()
        speed *= float(factor)
        if iteration == SPEED_ITERATIONS - 1 or abs(speed - 1) < 1e-3 or not 0.1 < speed < 10:
            break
        # The change is not quite in proportion to the interval, so that is solved again.
        predicted = change(solver.bind(equation, speed * pairs.dt)(t, before))
    return Residual(relative, speed, float((true - factor * predicted).norm() / true.norm()))
