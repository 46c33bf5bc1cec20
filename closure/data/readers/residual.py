"""How well data satisfies an equation."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from closure.conditions import placeholders
from closure.data.filters import block_average, spectral_cutoff
from closure.data.trajectories import Trajectories
from closure.equations import Equation
from closure.solvers.automatic import longest_step, steps_for_forcing, suitable_scheme
from closure.solvers.fixed import FixedSolver
from closure.tensors import per_sample
from closure.units import along_fields, deviation
from closure.walls import WalledGrid

KEPT_SHARE, FEWEST_KEPT = 0.25, 16
# A clock is wrong if it is off by one of these shares, and setting it right leaves at most that share of the residual.
WRONG_CLOCKS = ((0.01, 0.2), (0.03, 0.7))
# The same for one field or one pair of snapshots, which is weaker evidence.
WRONG_PART = (0.05, 0.2)
# Noise is put at this multiple of what the shortest waves show, and a speed must stand out by so many standard errors.
NOISE_ALLOWANCE, SIGNIFICANCE = 1.5, 5.0
SPEED_ITERATIONS = 3


class Residual(NamedTuple):
    """`relative` is 0 for a perfect fit and 1 for an equation that predicts no change at all."""

    relative: float
    speed: float | None  # how many times as fast as the equation the data changes, if its clock is wrong
    part: str = "The data"  # that has this speed


@torch.no_grad()
def residual(equation: Equation, pairs: Trajectories) -> Residual:
    """The error of the equation over one snapshot interval, relative to the change in that time.

    Only the longest waves count, since noise at the scale of the grid says nothing about the equation. Each
    field counts in its own deviations.
    """
    with placeholders(pairs.conditions.axes, equation.grid.shape):
        fewest = steps_for_forcing(equation, pairs.dt, pairs.start_times, pairs.snapshots[:1, 0])
    with pairs.conditions.at(pairs.start_times, pairs.snapshots[:, 0], pairs.dt):
        return _residual(equation, pairs, fewest)


def _residual(equation: Equation, pairs: Trajectories, fewest: int) -> Residual:
    before, after = pairs.snapshots[:, 0], pairs.snapshots[:, 1]
    t, scheme = per_sample(pairs.start_times, before), suitable_scheme(equation)
    solver = FixedSolver(scheme, longest_step(scheme, equation, pairs.dt, t, before, 1e-3, fewest))
    kept = [max(round(KEPT_SHARE * cells), min(cells, FEWEST_KEPT)) for cells in equation.grid.shape]
    scale = along_fields(deviation(before), before)

    coarsen = block_average if isinstance(equation.grid, WalledGrid) else spectral_cutoff

    def change(end: Tensor) -> Tensor:
        return coarsen((end - before) / scale, kept)

    end = solver.bind(equation, pairs.dt)(t, before)
    true, predicted = change(after), change(end)
    misfit, speed, retimed = (true - predicted).norm(), 1.0, predicted
    for iteration in range(SPEED_ITERATIONS):
        factor = _best_factor(true, retimed)
        speed *= factor
        if iteration == SPEED_ITERATIONS - 1 or abs(speed - 1) < 1e-3 or not 0.1 < speed < 10:
            break
        # The change is not quite in proportion to the interval, so that is solved again.
        retimed = change(solver.bind(equation, speed * pairs.dt)(t, before))
    relative, left = float(misfit / true.norm()), (true - factor * retimed).norm()
    noise = min(left, NOISE_ALLOWANCE * _white_noise((after - end) / scale, kept))
    left, misfit = ((x**2 - noise**2).clamp(min=0).sqrt() for x in (left, misfit.minimum(true.norm())))
    is_clear = abs(speed - 1) * predicted.norm() > SIGNIFICANCE * noise / true.numel() ** 0.5
    if is_clear and any(abs(speed - 1) > off and left < share * misfit for off, share in WRONG_CLOCKS):
        return Residual(relative, speed)
    parts = [(1, "Field {} of the data"), (0, "Some of the data")]
    for axis, name in parts if kept else parts[:1]:  # the few numbers of one state of an ODE fit some speed by chance
        for index, (one, other) in enumerate(zip(true.unbind(axis), predicted.unbind(axis), strict=True)):
            factor, misfit = _best_factor(one, other), (one - other).norm()
            matters = misfit > WRONG_PART[0] * true.norm() / true.shape[axis] ** 0.5
            if matters and abs(factor - 1) > WRONG_PART[0] and (one - factor * other).norm() < WRONG_PART[1] * misfit:
                return Residual(relative, factor, name.format(index))
    return Residual(relative, None)


def _best_factor(true: Tensor, predicted: Tensor) -> float:
    return float((true * predicted).sum() / predicted.square().sum())


def _white_noise(error: Tensor, kept: list[int]) -> Tensor:
    """The norm on the `kept` grid of noise that is everywhere as strong as the shortest waves of `error`."""
    if not kept:  # without space, noise cannot be told from an error of the equation
        return error.new_zeros(())
    modes = torch.fft.rfft(error, norm="ortho")
    variance = modes[..., 3 * modes.shape[-1] // 4 :].abs().square().mean()
    share = math.prod(kept) / error[0, 0].numel()
    return (variance * error.numel()).sqrt() * share
