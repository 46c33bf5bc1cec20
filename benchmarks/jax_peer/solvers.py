"""Time steppers. Each builder returns a map from one snapshot to the next."""

import json
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from benchmarks.cases import ADJOINT_STEPS_PER_SNAPSHOT, Case

from .equations import ks_convection, ks_linear, ks_linear_symbol, wavenumbers
from .network import Field

_TABLEAUS = Path(__file__).parents[2] / "closure" / "solvers" / "tableaus.json"
_RK4 = {"a": [[], [1 / 2], [0, 1 / 2], [0, 0, 1]], "b": [1 / 6, 1 / 3, 1 / 3, 1 / 6]}


@cache
def _tableau(name: str) -> dict[str, Any]:
    return _RK4 if name == "RK4" else json.loads(_TABLEAUS.read_text())[name]


def _advance(u: Array, dt: float, coefficients: Sequence[float], slopes: Sequence[Array]) -> Array:
    terms = [dt * weight * slope for weight, slope in zip(coefficients, slopes, strict=False) if weight]
    return u + sum(terms[1:], terms[0]) if terms else u


def runge_kutta(name: str, field: Field, dt: float) -> Field:
    tableau = _tableau(name)
    # Tsit5's seventh stage serves only its error estimate.
    stages = len(np.trim_zeros(tableau["b"], "b"))

    def step(u: Array) -> Array:
        slopes: list[Array] = []
        for row in tableau["a"][:stages]:
            slopes.append(field(_advance(u, dt, row, slopes)))
        return _advance(u, dt, tableau["b"], slopes)

    return step


def _circulant(case: Case, symbol: np.ndarray) -> np.ndarray:
    """The matrix that multiplies a row vector's spectrum by `symbol`."""
    return np.fft.irfft(np.fft.rfft(np.eye(case.cells)) * symbol, case.cells)


def etdrk4_coefficients(symbol: np.ndarray, dt: float) -> list[np.ndarray]:
    centre = dt * symbol
    # A mean over a circle avoids the cancellation near zero. The symbol is real, so the means are too.
    z = centre[..., None] + np.exp(2j * np.pi * (np.arange(64) + 0.5) / 64)
    on_circle = [
        (np.exp(z / 2) - 1) / z,
        (-4 - z + np.exp(z) * (4 - 3 * z + z**2)) / z**3,
        2 * (2 + z + np.exp(z) * (z - 2)) / z**3,
        (-4 - 3 * z - z**2 + np.exp(z) * (4 - z)) / z**3,
    ]
    return [np.exp(centre), np.exp(centre / 2), *(dt * g.mean(axis=-1).real for g in on_circle)]


def etdrk4_step(coefficients: Sequence[np.ndarray], nonlinear: Field) -> Field:
    full, half, q, g1, twice_g2, g3 = coefficients

    def step(v: Array) -> Array:
        at_start = nonlinear(v)
        a = half * v + q * at_start
        at_a = nonlinear(a)
        at_b = nonlinear(half * v + q * at_a)
        at_c = nonlinear(half * a + q * (2 * at_b - at_start))
        return full * v + g1 * at_start + twice_g2 * (at_a + at_b) + g3 * at_c

    return step


def etdrk4(case: Case, network: Field, dense: bool) -> tuple[Field, Field, Field]:
    """The transform to Fourier space, a step that stays there, and the transform back.

    With `dense`, transforms are real matrix products, which are a little faster on small grids.
    """
    coefficients = etdrk4_coefficients(wavenumbers(case) ** 2 - wavenumbers(case) ** 4, case.dt)
    convection = -0.5j * wavenumbers(case)
    if dense:
        # The Hartley basis is real and diagonalises every even symbol.
        fourier = np.fft.fft(np.eye(case.cells))
        hartley = fourier.real - fourier.imag
        forward, backward = hartley.astype(case.dtype), (hartley / case.cells).astype(case.dtype)
        flux_matrix = (_circulant(case, convection) @ hartley).astype(case.dtype)
        modes = np.minimum(np.arange(case.cells), case.cells - np.arange(case.cells))
        coefficients = [coefficient[modes] for coefficient in coefficients]

        def transform(u: Array) -> Array:
            return u[..., 0] @ forward

        def inverse(v: Array) -> Array:
            return (v @ backward)[..., None]

        def convect(u: Array) -> Array:
            return (u * u)[..., 0] @ flux_matrix
    else:
        symbol = convection.astype(np.result_type(case.dtype, np.complex64))

        def transform(u: Array) -> Array:
            return jnp.fft.rfft(u[..., 0])

        def inverse(v: Array) -> Array:
            return jnp.fft.irfft(v, case.cells)[..., None]

        def convect(u: Array) -> Array:
            return symbol * transform(u * u)

    def nonlinear(v: Array) -> Array:
        u = inverse(v)
        return convect(u) + transform(network(u))

    return transform, etdrk4_step([x.astype(case.dtype) for x in coefficients], nonlinear), inverse


def kencarp47(case: Case) -> Callable[[Array, Callable[[int, Array], Array]], Array]:
    """One IMEX step, given the explicit term as a function of the stage's index and value."""
    tableau = _tableau("KenCarp47")
    dt = case.dt / ADJOINT_STEPS_PER_SNAPSHOT
    diagonal = dt * tableau["a_implicit"][1][1]
    symbol = ks_linear_symbol(case)
    # Maps a stage's known part straight to its implicit slope, so one product does the solve and the stencil.
    slope_matrix = _circulant(case, symbol / (1 - diagonal * symbol)).astype(case.dtype)

    def step(u: Array, explicit: Callable[[int, Array], Array]) -> Array:
        stiff, nonstiff = [ks_linear(case, u)], [explicit(0, u)]
        for stage in range(1, len(tableau["b"])):
            known = _advance(u, dt, tableau["a_implicit"][stage], stiff)
            known = _advance(known, dt, tableau["a_explicit"][stage], nonstiff)
            stiff.append((known[..., 0] @ slope_matrix)[..., None])
            nonstiff.append(explicit(stage, known + diagonal * stiff[-1]))
        return _advance(u, dt, tableau["b"], [a + b for a, b in zip(stiff, nonstiff, strict=True)])

    return step


def interpolating_adjoint(case: Case, closure: Field, start: Array) -> Array:
    """Snapshots from KenCarp47, whose gradient is that of the equation linearised about their interpolant."""
    step = kencarp47(case)
    dt = case.dt / ADJOINT_STEPS_PER_SNAPSHOT
    # Hoisting the rearranged weights out of the network keeps their chain rule outside the time loop.
    network, operands = jax.closure_convert(closure, start)

    def explicit(u: Array, operands: list[Array]) -> Array:
        return ks_convection(case, u) + network(u, *operands)

    @jax.custom_jvp
    def advance(operands: list[Array], u: Array, knots: tuple[Array, ...]) -> Array:
        return knots[2]

    @advance.defjvp
    def linearised(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
        operands, _, (u, slope, end, end_slope) = primals

        def about_interpolant(stage: int, deviation: Array) -> Array:
            s = _tableau("KenCarp47")["c"][stage]
            bend = (1 - 2 * s) * (end - u) + (s - 1) * dt * slope + s * dt * end_slope
            point = (1 - s) * u + s * end + s * (s - 1) * bend
            return jax.jvp(explicit, (point, operands), (deviation, tangents[0]))[1]

        return end, step(tangents[1], about_interpolant)

    frozen = lax.stop_gradient(operands)

    def solve(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], tuple[Array, ...]]:
        u, term = carry
        # The first stage's explicit term was already needed for the previous step's end slope.
        end = step(u, lambda stage, value: explicit(value, frozen) if stage else term)
        end_term = explicit(end, frozen)
        return (end, end_term), (u, ks_linear(case, u) + term, end, ks_linear(case, end) + end_term)

    # The checkpoint moves the evaluations at the interpolant to the backward pass, so none is stored.
    @partial(jax.checkpoint, prevent_cse=False)
    def replay(u: Array, knots: tuple[Array, ...]) -> tuple[Array, Array]:
        u = advance(operands, u, knots)
        return u, u

    total = case.steps * ADJOINT_STEPS_PER_SNAPSHOT
    knots = lax.scan(solve, (start, explicit(start, frozen)), length=total)[1]
    return lax.scan(replay, start, knots)[1][ADJOINT_STEPS_PER_SNAPSHOT - 1 :: ADJOINT_STEPS_PER_SNAPSHOT]
