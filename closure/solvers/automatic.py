"""A scheme and a step for an equation, chosen by trying them on typical states."""

import math

import torch
from torch import Tensor

from closure.equations import Equation
from closure.equations.probes import NUMBERS_AT_ONCE, reads_time
from closure.errors import SetupError
from closure.loops import plain_scan, scanning_with
from closure.solvers.base import Scheme
from closure.solvers.exponential import ETDRK
from closure.solvers.fixed import FixedSolver
from closure.solvers.runge_kutta import RungeKutta
from closure.tensors import PerSample, State, per_sample, sample_mean
from closure.units import along_fields, by_field, deviation, root_mean_square

# Fourth-order schemes are stable up to a step times rate of 2.8. The rest is a margin for larger states.
LARGEST_STEP_TIMES_RATE = 1.5
MOST_STEPS = 2048
POWER_ITERATIONS = 24
# A forcing is sampled this often in each interval, and its sum may be off by this share of a field's size.
DENSE_TIMES, FORCING_TOLERANCE = 211, 5e-3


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
def steps_for_forcing(equation: Equation, dt: float, starts: Tensor, u: State) -> int:
    """The steps that an interval from each of the `starts` needs to follow the equation's dependence on time.

    Halving a step cannot tell, as both steps may miss a pulse or meet a wave in the same phase. So at the fixed state
    `u`, of one sample, the stages' sum is compared with one over many unrelated times.
    """
    if not reads_time(equation, starts[:1], u):
        return 1

    def integrals(fractions: Tensor, weights: Tensor) -> State:
        times = (starts[:, None] + dt * fractions).flatten()
        sums = u.new_zeros(len(starts), *u.shape[1:])
        for part in torch.arange(len(times)).split(max(1, NUMBERS_AT_ONCE // u.numel())):
            rates = equation.explicit(per_sample(times[part], u), u.repeat(len(part), *[1] * (u.ndim - 1)))
            sums.index_add_(0, part // len(fractions), dt * per_sample(weights[part % len(fractions)], u) * rates)
        return sums

    def midpoint_rule(count: int) -> State:
        return integrals((torch.arange(count).to(u) + 0.5) / count, u.new_full([count], 1 / count))

    count, dense = 1, midpoint_rule(DENSE_TIMES)
    while count <= MOST_STEPS:
        simpson = u.new_tensor([1, *[4, 2] * (count - 1), 4, 1]) / (6 * count)
        dense = midpoint_rule(8 * count + 1) if 8 * count > DENSE_TIMES else dense
        errors = integrals(torch.linspace(0, 1, 2 * count + 1, dtype=u.dtype), simpson) - dense
        size = _largest(dense - dense.mean(0)).maximum(by_field(u).std(1, correction=0))
        if (_largest(errors) <= FORCING_TOLERANCE * size + 1e-9 * _largest(dense)).all():
            break
        count *= 2
    return count


def _largest(u: State) -> Tensor:
    return by_field(u).abs().amax(1)


@torch.no_grad()
def longest_step(
    scheme: Scheme, equation: Equation, dt: float, t: PerSample, u: State, tolerance: float, fewest: int = 1
) -> float:
    """A whole fraction of `dt` that is stable at the float64 states `u`, and accurate.

    Halving it changes the result of one interval by less than `tolerance` times the change over that interval, in
    every field. The interval gets at least the `fewest` steps.
    """

    def solve(count: int) -> State:
        with scanning_with(plain_scan):  # each step is tried once, so preparing it would not pay
            return FixedSolver(scheme, dt / count).bind(equation, dt)(t, u)

    needed = dt * fastest_rate(scheme, equation, t, u) / LARGEST_STEP_TIMES_RATE
    count = max(fewest, math.ceil(needed)) if needed <= MOST_STEPS else MOST_STEPS + 1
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
