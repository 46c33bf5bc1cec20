"""Derivatives on a grid as linear operators, by Fourier modes or by centred differences of second order."""

from collections.abc import Sequence

import numpy as np
import torch

from closure.errors import require_choice, require_count
from closure.grid import Grid
from closure.linear import Linear, Stencil

SCHEMES = ("spectral", "finite_difference")


def derivative(grid: Grid, axis: int | None = None, order: int = 1, scheme: str = "spectral") -> Linear:
    """The derivative of that order along an axis. It can be called on a state, and added to others."""
    require_count("order", order)
    return polynomial(grid, [0.0] * order + [1.0], axis, scheme)


def laplacian(grid: Grid, factor: float = 1.0, scheme: str = "spectral") -> Linear:
    """`factor` times the sum of the second derivatives along all axes."""
    if scheme == "spectral":
        return Linear(grid, -factor * grid.wavenumbers_squared())
    first, *rest = (polynomial(grid, [0.0, 0.0, factor], axis, scheme) for axis in grid.axes)
    return sum(rest, first)


def polynomial(grid: Grid, coefficients: Sequence[float], axis: int | None, scheme: str) -> Linear:
    """The sum of coefficients[j] times the derivative of order j along an axis."""
    require_choice("scheme", scheme, *SCHEMES)
    if scheme == "spectral":
        odd, even = grid.wavenumbers(axis=axis), grid.wavenumbers(nyquist=True, axis=axis)
        terms = [a * 1j**j * (odd if j % 2 else even) ** j for j, a in enumerate(coefficients)]
        return Linear(grid, sum(terms[1:], terms[0]))
    reach, spacing = len(coefficients) // 2, grid.spacing[grid.axis(axis)]
    weights = np.zeros(2 * reach + 1)
    for order, coefficient in enumerate(coefficients):
        stencil = np.array([-0.5, 0, 0.5] if order % 2 else [1.0])
        for _ in range(order // 2):
            stencil = np.convolve(stencil, [1, -2, 1])
        weights += coefficient / spacing**order * np.pad(stencil, reach - len(stencil) // 2)
    return Stencil(grid, weights.tolist(), axis)


def isotropic_polynomial(grid: Grid, coefficients: Sequence[float], direction: Sequence[float], scheme: str) -> Linear:
    """Order 2m is the mth power of the Laplacian, and order 2m + 1 the derivative of that along `direction`."""
    if grid.ndim == 1:
        return polynomial(grid, [a * direction[0] ** (j % 2) for j, a in enumerate(coefficients)], None, scheme)
    second = laplacian(grid, 1.0, scheme).symbol.exact
    slopes = (d * derivative(grid, axis, 1, scheme).symbol.exact for axis, d in zip(grid.axes, direction, strict=True))
    first, symbol = sum(slopes, torch.zeros_like(second)), torch.zeros_like(second)
    for order, coefficient in enumerate(coefficients):
        symbol += coefficient * second.real ** (order // 2) * (first if order % 2 else 1)
    return Linear(grid, symbol)
