"""Equations that are given by their coefficients, or not at all."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from closure import conditions
from closure.derivatives import SCHEMES, isotropic_polynomial
from closure.equations.base import Equation
from closure.errors import SetupError, require_choice, require_count, require_range
from closure.grid import Grid
from closure.linear import Linear
from closure.tensors import PerSample, State
from closure.walls import ExtendedGrid

MOST_COEFFICIENTS = 13


class CustomEquation(Equation):
    """u_t = sum_j linear[j] d^j u / dx^j - convection * u u_x + sum_m reaction[m] u^m + forcing.

    `forcing` is the name of a condition, and so may any coefficient be.

    `finite_difference` uses centred stencils of second order. Both schemes write u u_x as ((u^2)_x + u u_x) / 3,
    which conserves the sums of u and of u^2 on the grid, so that aliasing cannot feed an instability.

    With several axes, the derivative of order 2m is the mth power of the Laplacian. Any further one, as in convection,
    is along `direction`, which by default is 1 along every axis.
    """

    dimensions = (1, 2, 3)

    def __init__(
        self,
        grid: Grid,
        linear: Sequence[float | str] = (),
        convection: float | str = 0.0,
        reaction: Sequence[float | str] = (),
        scheme: str = "spectral",
        forcing: str | None = None,
        direction: Sequence[float] | None = None,
    ) -> None:
        require_choice("scheme", scheme, *SCHEMES)
        _require_coefficient("convection", convection)
        if not isinstance(forcing, str | None):
            raise SetupError(
                f"forcing must name a condition, not {forcing!r}. A constant is the first of pde.reaction."
            )
        linear, reaction = _coefficients("linear", linear), _coefficients("reaction", reaction)
        direction = [1.0] * grid.ndim if direction is None else direction
        if not isinstance(direction, list | tuple) or len(direction) != grid.ndim:
            raise SetupError(f"direction must list a number for each of the {grid.ndim} axes, not {direction!r}.")
        for component in direction:
            require_range("direction", component, -math.inf)
        if not (linear or convection or reaction or forcing):
            raise SetupError(
                "The equation has no terms. Give pde.linear, pde.convection or pde.reaction, or use pde=none."
            )
        order = max((j for j in range(0, len(linear), 2) if linear[j]), default=0)
        if order and not isinstance(highest := linear[order], str) and highest * (-1) ** (order // 2) > 0:
            raise SetupError(
                f"linear has {linear[order]:g} for the derivative of order {order}, which makes ever shorter waves "
                "grow ever faster. The list starts at order 0, and its terms are on the right of u_t =."
            )
        has_walls = isinstance(grid, ExtendedGrid)
        if has_walls and not order and (convection or any(linear[1::2])):
            raise SetupError(
                "Transport with no diffusion takes no condition where the flow leaves, so it cannot have two walls. "
                "Add a second derivative to pde.linear, or use pde.boundary=inflow."
            )
        operator = partial(isotropic_polynomial, grid, direction=direction, scheme=scheme)
        super().__init__(grid, _linear_part(operator, linear))
        self.convection, self.reaction, self.forcing = convection, reaction, forcing
        self.derivative = operator([0, 1], scheme="finite_difference" if has_walls else scheme)

    def explicit(self, t: PerSample, u: State) -> State:
        rates = {power: _at(t, rate) for power, rate in enumerate(self.reaction) if rate}
        terms = [rate * (u**power if power else torch.ones_like(u)) for power, rate in rates.items()]
        if self.convection:
            terms.append(-_at(t, self.convection) / 3 * (self.derivative(u * u) + u * self.derivative(u)))
        if self.forcing:
            terms += conditions.as_channels([self.forcing], t, u)
        return sum(terms[1:], terms[0]) if terms else torch.zeros_like(u)


class NoEquation(Equation):
    """u_t = 0. A closure of it is a pure neural ODE, and its own forecast is that nothing changes."""

    def __init__(self, grid: Grid, channels: int = 1) -> None:
        require_count("channels", channels)
        super().__init__(grid)
        self.channels = channels

    def explicit(self, t: PerSample, u: State) -> State:
        return torch.zeros_like(u)


def _at(t: PerSample, coefficient: float | str) -> Any:
    return conditions.value(coefficient, t) if isinstance(coefficient, str) else coefficient


def _require_coefficient(name: str, value: float | str) -> None:
    if not (isinstance(value, str) and value.isidentifier()):
        require_range(name, value, -math.inf)  # type: ignore[arg-type]


def _coefficients(name: str, values: Sequence[float | str]) -> list[float | str]:
    """Without trailing zeros."""
    if not isinstance(values, list | tuple) or len(values) > MOST_COEFFICIENTS:
        raise SetupError(f"{name} must list up to {MOST_COEFFICIENTS} numbers, such as [0,0,0.1], not {values!r}.")
    for index, value in enumerate(values):
        _require_coefficient(f"{name} at position {index}", value)
    return list(values[: max((index + 1 for index, value in enumerate(values) if value), default=0)])


def _linear_part(operator: Callable[[Sequence[float]], Linear], coefficients: Sequence[float | str]) -> Linear | None:
    numbers = [0.0 if isinstance(x, str) else float(x) for x in coefficients]
    parts = [operator(numbers)] if any(numbers) else []
    parts += [operator([0.0] * order + [1.0]).times(x) for order, x in enumerate(coefficients) if isinstance(x, str)]
    return sum(parts[1:], parts[0]) if parts else None
