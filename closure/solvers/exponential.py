"""Exponential time differencing (Cox and Matthews, J. Comput. Phys. 176, 2002)."""

import math
from functools import lru_cache

import torch
from torch import Tensor

from closure.equations import Equation
from closure.errors import require_choice
from closure.linear import Linear
from closure.solvers.base import Scheme
from closure.solvers.lifting import lifted
from closure.tensors import Constant, PerSample, State, StepSize

# Within this distance of 0 the formulas cancel, and a series of so many terms takes their place.
SERIES_RADIUS, SERIES_TERMS = 1.0, {torch.float32: 9, torch.float64: 17}


def phi_functions(z: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """phi_0 = exp(z), and phi_k+1 = (phi_k - 1 / k!) / z up to phi_3."""
    is_small = z.abs() < SERIES_RADIUS
    small, large = torch.where(is_small, z, 0.0), torch.where(is_small, 1.0, z)
    third = torch.zeros_like(z)
    for power in reversed(range(SERIES_TERMS[z.dtype.to_real()])):
        third = third * small + 1 / math.factorial(power + 3)
    second = third * small + 1 / 2
    series, found = (second * small + 1, second, third), [z.exp()]
    for near_zero, constant in zip(series, (1, 1, 1 / 2), strict=True):
        found.append(torch.where(is_small, near_zero, (found[-1] - constant) / large))
    return found[0], found[1], found[2], found[3]


def _coefficients(symbol: Tensor, h: float) -> list[Tensor]:
    (full, phi1, phi2, phi3), (half, half_phi1, half_phi2, _) = phi_functions(h * symbol), phi_functions(h / 2 * symbol)
    weights = phi1, phi2, half_phi1 / 2, phi1 - 3 * phi2 + 4 * phi3, phi2 - 2 * phi3, 4 * phi3 - phi2, half_phi2
    return [full, half, *(h * weight for weight in weights)]


@lru_cache(maxsize=64)
def _steady_coefficients(linear: Linear, h: float) -> list[Constant]:
    return [Constant(linear.arranged(values)) for values in _coefficients(linear.symbol.exact, h)]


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
        if steady_walls := lifted(equation, t, h):
            return self.step(steady_walls, t, u, h) + steady_walls.whole_rise
        linear = equation.linear
        v = linear.to_modes(u)
        slope_u = equation.explicit_modes(t, v) if equation.is_spectral else linear.to_modes(equation.explicit(t, u))
        return linear.from_modes(self._step_modes(equation, t, v, slope_u, h, self._coefficients(linear, u, h)))

    def step_in_modes(self, equation: Equation, t: PerSample, v: Tensor, h: float) -> Tensor:
        """A step of a spectral equation, with no transform before or after it."""
        coefficients = self._coefficients(equation.linear, t, h)
        return self._step_modes(equation, t, v, equation.explicit_modes(t, v), h, coefficients)

    @staticmethod
    def _coefficients(linear: Linear, u: State, h: float) -> list[Tensor]:
        if linear.varies:
            return _coefficients(linear.symbol_for(u), h)
        return [values.like(u) for values in _steady_coefficients(linear, h)]

    def _step_modes(
        self, equation: Equation, t: PerSample, v: Tensor, slope_u: Tensor, h: float, coefficients: list[Tensor]
    ) -> Tensor:
        full, half, phi1, phi2, q, g1, g2, g3, half_phi2 = coefficients

        def slope(fraction: float, modes: Tensor) -> Tensor:
            return equation.explicit_modes(t + fraction * h, modes)

        if self.order <= 2:
            a = full * v + phi1 * slope_u
            return a if self.order == 1 else a + phi2 * (slope(1, a) - slope_u)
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
        return full_v + g1 * slope_u + g2 * middle + g3 * last
