"""Exponential time differencing (Cox and Matthews, J. Comput. Phys. 176, 2002)."""

from collections.abc import Callable
from functools import lru_cache

import torch
from torch import Tensor, exp

from closure.equations import Equation
from closure.errors import require_choice
from closure.linear import Linear
from closure.solvers.base import Scheme
from closure.tensors import Constant, PerSample, State, StepSize


@lru_cache(maxsize=64)
def _coefficients(linear: Linear, h: float) -> list[Constant]:
    formulas: list[Callable[[Tensor], Tensor]] = [
        exp,
        lambda z: exp(z / 2),
        lambda z: h * (exp(z) - 1) / z,
        lambda z: h * (exp(z) - 1 - z) / z**2,
        lambda z: h * (exp(z / 2) - 1) / z,
        lambda z: h * (-4 - z + exp(z) * (4 - 3 * z + z**2)) / z**3,
        lambda z: h * (2 + z + exp(z) * (z - 2)) / z**3,
        lambda z: h * (-4 - 3 * z - z**2 + exp(z) * (4 - z)) / z**3,
        lambda z: h * 4 * (exp(z / 2) - 1 - z / 2) / z**2,
    ]
    return [linear.function(formula, h) for formula in formulas]


class ETDRK(Scheme):
    """Exact in the linear operator, Runge-Kutta of order 1 to 4 in the rest.

    `krogstad` takes the inner stages of Krogstad (J. Comput. Phys. 203, 2005): order 4 at the same cost, and often
    with a smaller error.
    """

    def __init__(self, order: int = 4, krogstad: bool = False) -> None:
        require_choice("order", order, *([4] if krogstad else [1, 2, 3, 4]))
        self.name, self.order, self.krogstad = "Krogstad" if krogstad else f"ETDRK{order}", order, krogstad

    def step(self, equation: Equation, t: PerSample, u: State, h: StepSize) -> State:
        assert not isinstance(h, torch.Tensor), "the coefficients are built for one step size"
        linear = equation.linear
        full, half, phi1, phi2, q, g1, g2, g3, half_phi2 = (value.like(u) for value in _coefficients(linear, h))

        def slope(fraction: float, modes: Tensor) -> Tensor:
            return linear.to_modes(equation.explicit(t + fraction * h, linear.from_modes(modes)))

        v, slope_u = linear.to_modes(u), linear.to_modes(equation.explicit(t, u))
        if self.order <= 2:
            a = full * v + phi1 * slope_u
            return linear.from_modes(a if self.order == 1 else a + phi2 * (slope(1, a) - slope_u))
        half_v, full_v = half * v, full * v
        a = half_v + q * slope_u
        slope_a = slope(0.5, a)
        if self.order == 3:
            middle, last = 4 * slope_a, slope(1, full_v + phi1 * (2 * slope_a - slope_u))
        elif self.krogstad:
            slope_b = slope(0.5, a + half_phi2 * (slope_a - slope_u))
            middle, last = 2 * (slope_a + slope_b), slope(1, full_v + phi1 * slope_u + 2 * phi2 * (slope_b - slope_u))
        else:
            slope_b = slope(0.5, half_v + q * slope_a)
            middle, last = 2 * (slope_a + slope_b), slope(1, half * a + q * (2 * slope_b - slope_u))
        return linear.from_modes(full_v + g1 * slope_u + g2 * middle + g3 * last)
