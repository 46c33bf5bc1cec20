"""Whether single precision can hold a problem."""

import torch
from torch import Tensor

from closure.conditions import Conditions, placeholders
from closure.data.trajectories import Trajectories
from closure.equations import Equation
from closure.equations.probes import reads_time
from closure.units import by_field, deviation, root_mean_square

# Beyond these ratios, float32 keeps fewer than about six digits of a deviation, or four of one step's change or length.
MEAN_OVER_DEVIATION, SIZE_OVER_CHANGE, TIME_OVER_STEP = 16.0, 4096.0, 1024.0
# Products of three such numbers, or of their reciprocals, are within the range of float32.
LARGEST_MAGNITUDE = 1e10


def is_late(times: Tensor, dt: float, slack: float = 1.0) -> bool:
    return float(times.abs().max()) > slack * TIME_OVER_STEP * dt


def depends_on_time(equation: Equation, conditions: Conditions, time: Tensor, u: Tensor) -> bool:
    with placeholders(conditions.axes, equation.grid.shape):
        return conditions.has_series or reads_time(equation, time, u)


def need_for_double(equation: Equation, pairs: Trajectories, last_time: float, slack: float = 1.0) -> str | None:
    """Why float32 would lose something, if it would. `pairs` are typical consecutive snapshots on the equation's grid.

    With `slack`, that many times more rounding is accepted.
    """
    (before, after), dt = pairs.snapshots.double().unbind(1), pairs.dt
    size, spread, change = root_mean_square(before), deviation(before), root_mean_square(after - before)
    if (by_field(before).mean(1).abs() > slack * MEAN_OVER_DEVIATION * spread).any():
        return "a field's mean is far larger than its variation"
    if ((change > 1e-12 * size) & (size > slack * SIZE_OVER_CHANGE * change)).any():
        return "a field changes very little between snapshots"
    times = torch.cat([pairs.start_times, pairs.start_times.new_tensor([last_time])])
    if is_late(times, dt, slack) and depends_on_time(equation, pairs.conditions, times[:1], before[:1]):
        return "the equation depends on time, and the clock is far from 0"
    magnitudes = torch.cat([spread, spread / dt, spread.new_tensor([dt, *equation.grid.spacing])])
    if (magnitudes.log().abs().exp() > slack * LARGEST_MAGNITUDE).any():
        return "the units make some numbers very large or very small"
    return None
