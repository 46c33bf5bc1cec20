"""Coarse right-hand sides, on states laid out as (batch, cells, channel)."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from benchmarks.cases import BURGERS_VISCOSITY, LORENZ96_FORCING, Case


def _neighbour(u: Array, offset: int) -> Array:
    return jnp.roll(u, -offset, axis=1)


def burgers(case: Case, u: Array) -> Array:
    """Jameson's scheme in factored form, with the viscous term folded into the flux."""
    dx = case.domain_extent / case.cells
    right = _neighbour(u, 1)
    jump = right - u
    flux = (jnp.abs(u + right) - jump) ** 2 / 8 - BURGERS_VISCOSITY / dx * jump
    return (_neighbour(flux, -1) - flux) / dx


def lorenz96(u: Array) -> Array:
    return _neighbour(u, -1) * (_neighbour(u, 1) - _neighbour(u, -2)) - u + LORENZ96_FORCING


def ks_convection(case: Case, u: Array) -> Array:
    dx = case.domain_extent / case.cells
    left, right = _neighbour(u, -1), _neighbour(u, 1)
    return (left - right) * (left + u + right) / (6 * dx)


def ks_linear(case: Case, u: Array) -> Array:
    dx = case.domain_extent / case.cells
    near, far = _neighbour(u, -1) + _neighbour(u, 1), _neighbour(u, -2) + _neighbour(u, 2)
    return -(near - 2 * u) / dx**2 - (far - 4 * near + 6 * u) / dx**4


def ks_linear_symbol(case: Case) -> np.ndarray:
    """Eigenvalues of `ks_linear`, in the order of a real FFT."""
    dx = case.domain_extent / case.cells
    second_difference = (2 * np.cos(2 * np.pi * np.fft.rfftfreq(case.cells)) - 2) / dx**2
    return -second_difference - second_difference**2


def wavenumbers(case: Case) -> np.ndarray:
    """In the order of a real FFT, with 0 at the Nyquist mode."""
    modes = np.arange(case.cells // 2 + 1)
    return 2 * np.pi / case.domain_extent * np.where(2 * modes == case.cells, 0, modes)
