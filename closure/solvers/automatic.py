"""A scheme and a step for an equation, chosen by trying them on typical states."""

import math

import torch

from closure.equations import Equation
from closure.errors import SetupError
from closure.loops import plain_scan, scanning_with
from closure.solvers.base import Scheme
from closure.solvers.exponential import ETDRK
from closure.solvers.fixed import FixedSolver
from closure.solvers.runge_kutta import RungeKutta
from closure.tensors import PerSample, State, sample_mean
from closure.units import along_fields, deviation, root_mean_square

# Fourth-order schemes are stable up to a step times rate of 2.8. The rest is a margin for larger states.
LARGEST_STEP_TIMES_RATE = 1.5
MOST_STEPS = 2048
POWER_ITERATIONS = 24


class NoStableStep(SetupError):
    """No affordable step integrates the equation."""


def suitable_scheme(equation: Equation) -> Scheme:
    return RungeKutta("RK4") if equation.linear.is_zero else ETDRK(4)


@torch.no_grad()
def fastest_rate(scheme: Scheme, equation: Equation, t: PerSample, u: State) -> float:
    """The spectral radius of the Jacobian of the terms that `scheme` treats explicitly, by power iteration."""
    term = equation if isinstance(scheme, RungeKutta) else equation.explicit
    direction = torch.randn(u.shape, generator=torch.Generator().manual_seed(0), dtype=u.dtype)
    size, slope, growths = 1e-6 * along_fields(deviation(u), u), term(t, u), []
    for _ in range(POWER_ITERATIONS):
        direction = (term(t, u + size * direction) - slope) / size
        growths.append(sample_mean(direction.square()).sqrt().clamp(min=1e-300))
        direction = direction / growths[-1]
    # For complex eigenvalues the growth oscillates, so it is averaged.
    return float(torch.stack(growths[POWER_ITERATIONS // 2 :]).log().mean(0).exp().max())


@torch.no_grad()
def longest_step(scheme: Scheme, equation: Equation, dt: float, t: PerSample, u: State, tolerance: float) -> float:
    """A whole fraction of `dt` that is stable at the float64 states `u`, and accurate.

    Halving it changes the result of one interval by less than `tolerance` times the change over that interval, in
    every field.
    """

    def solve(count: int) -> State:
        with scanning_with(plain_scan):  # each step is tried once, so preparing it would not pay
            return FixedSolver(scheme, dt / count).bind(equation, dt)(t, u)

    needed = dt * fastest_rate(scheme, equation, t, u) / LARGEST_STEP_TIMES_RATE
    count = max(1, math.ceil(needed)) if needed <= MOST_STEPS else MOST_STEPS + 1
    finer = None
    while count <= MOST_STEPS:
        try:
            coarser, finer = solve(count) if finer is None else finer, solve(2 * count)
            allowed = tolerance * root_mean_square(finer - u) + 1e-12 * root_mean_square(u)
            if ((root_mean_square(coarser - finer) <= allowed) & allowed.isfinite()).all():
                return dt / count
        except SetupError:  # unstable on the linear part
            pass
        count *= 2
    raise NoStableStep(
        f"{scheme.name} does not converge on this equation with {MOST_STEPS} steps in an interval of {dt:g}. Check "
        "its signs and coefficients, and give its stiff terms as its linear part."
    )
