"""Equations that are given by their coefficients, or not at all."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from closure.equations.base import Equation
from closure.errors import SetupError, require_choice, require_count, require_range
from closure.grid import Grid
from closure.linear import Linear, Stencil
from closure.tensors import PerSample, State
from closure.walls import ExtendedGrid

MOST_COEFFICIENTS = 13


class CustomEquation(Equation):
    """u_t = sum_j linear[j] d^j u / dx^j - convection * u u_x + sum_m reaction[m] u^m.

    `finite_difference` uses centred stencils of second order. Both schemes write u u_x as ((u^2)_x + u u_x) / 3,
    which conserves the sums of u and of u^2 on the grid, so that aliasing cannot feed an instability.
    """

    def __init__(
        self,
        grid: Grid,
        linear: Sequence[float] = (),
        convection: float = 0.0,
        reaction: Sequence[float] = (),
        scheme: str = "spectral",
    ) -> None:
        require_choice("scheme", scheme, "spectral", "finite_difference")
        require_range("convection", convection, -math.inf)
        linear, reaction = _coefficients("linear", linear), _coefficients("reaction", reaction)
        if grid.ndim != 1:
            raise SetupError("A custom equation has one axis of space. For more, write a class: docs/own-equation.md.")
        if not (linear or convection or reaction):
            raise SetupError(
                "The equation has no terms. Give pde.linear, pde.convection or pde.reaction, or use pde=none."
            )
        order = max((j for j in range(0, len(linear), 2) if linear[j]), default=0)
        if order and linear[order] * (-1) ** (order // 2) > 0:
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
        operator = _spectral if scheme == "spectral" else _finite_difference
        super().__init__(grid, operator(grid, linear) if linear else None)
        self.convection, self.reaction = convection, reaction
        self.derivative = (_finite_difference if has_walls else operator)(grid, [0, 1])

    def explicit(self, t: PerSample, u: State) -> State:
        terms = [rate * u**power if power else torch.full_like(u, rate) for power, rate in enumerate(self.reaction)]
        terms = [term for term, rate in zip(terms, self.reaction, strict=True) if rate]
        if self.convection:
            terms.append(-self.convection / 3 * (self.derivative(u * u) + u * self.derivative(u)))
        return sum(terms[1:], terms[0]) if terms else torch.zeros_like(u)


class NoEquation(Equation):
    """u_t = 0. A closure of it is a pure neural ODE, and its own forecast is that nothing changes."""

    def __init__(self, grid: Grid, channels: int = 1) -> None:
        require_count("channels", channels)
        super().__init__(grid)
        self.channels = channels

    def explicit(self, t: PerSample, u: State) -> State:
        return torch.zeros_like(u)


def _coefficients(name: str, values: Sequence[float]) -> list[float]:
    """Without trailing zeros."""
    if not isinstance(values, list | tuple) or len(values) > MOST_COEFFICIENTS:
        raise SetupError(f"{name} must list up to {MOST_COEFFICIENTS} numbers, such as [0,0,0.1], not {values!r}.")
    for index, value in enumerate(values):
        require_range(f"{name} at position {index}", value, -math.inf)
    return np.trim_zeros(np.array(values, float), "b").tolist()


def _spectral(grid: Grid, coefficients: Sequence[float]) -> Linear:
    odd, even = grid.wavenumbers(), grid.wavenumbers(nyquist=True)
    terms = [a * 1j**j * (odd if j % 2 else even) ** j for j, a in enumerate(coefficients)]
    return Linear(grid, sum(terms[1:], terms[0]))


def _finite_difference(grid: Grid, coefficients: Sequence[float]) -> Stencil:
    reach = len(coefficients) // 2
    weights = np.zeros(2 * reach + 1)
    for order, coefficient in enumerate(coefficients):
        stencil = np.array([-0.5, 0, 0.5] if order % 2 else [1.0])
        for _ in range(order // 2):
            stencil = np.convolve(stencil, [1, -2, 1])
        weights += coefficient / grid.spacing[-1] ** order * np.pad(stencil, reach - len(stencil) // 2)
    return Stencil(grid, weights.tolist())
