"""Kolmogorov flow by Fourier modes, with four transforms a stage, and by the library Exponax."""

import math
from collections.abc import Callable
from functools import partial

import exponax
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from benchmarks.cases import FLOW, FLOW_STEPS_PER_SNAPSHOT, Case

from .network import Field
from .solvers import etdrk4_coefficients, etdrk4_step

FORCING_WAVENUMBER = 4


def own_steps(cells: int, step: float, count: int, forcing: Array | None = None) -> Field:
    """On vorticities (batch, x, y) at the cell centres."""
    kx, ky = np.fft.fftfreq(cells, 1 / cells)[:, None], np.fft.rfftfreq(cells, 1 / cells)
    squared, kept = kx**2 + ky**2, (3 * abs(kx) < cells) & (3 * ky < cells)
    to_u, to_v = ((1j * k * kept / np.maximum(squared, 1)).astype(np.complex64) for k in (ky, -kx))
    of_product, of_squares = ((x * kept).astype(np.float32) for x in (kx**2 - ky**2, kx * ky))
    if forcing is None:
        angles = FORCING_WAVENUMBER * 2 * np.pi * (np.arange(cells) + 0.5) / cells
        forcing = np.tile(-FLOW["forcing"] * FORCING_WAVENUMBER * np.cos(angles), (cells, 1)).astype(np.float32)
    driven = jnp.fft.rfft2(forcing)

    def slope(modes: Array) -> Array:
        u, v = (jnp.fft.irfft2(symbol * modes, (cells, cells)) for symbol in (to_u, to_v))
        return of_product * jnp.fft.rfft2(u * v) + of_squares * jnp.fft.rfft2(v * v - u * u) + driven

    coefficients = etdrk4_coefficients(-FLOW["viscosity"] * squared - FLOW["drag"], step)
    return _repeated(etdrk4_step([x.astype(np.float32) for x in coefficients], slope), count)


def exponax_steps(cells: int, step: float, count: int) -> Field:
    """Its vorticity is u_y - v_x, and its first point lies at 0. It too stays in Fourier space between snapshots."""
    stepper = exponax.stepper.KolmogorovFlowVorticity(
        2, 2 * np.pi, cells, step, diffusivity=FLOW["viscosity"], drag=-FLOW["drag"],
        injection_mode=FORCING_WAVENUMBER, injection_scale=-FLOW["forcing"], order=4,
    )  # fmt: skip
    steps = _repeated(jax.vmap(stepper.step_fourier), count)
    return lambda w: -steps(-w[:, None])[:, 0]


def _repeated(step: Field, count: int) -> Field:
    def advance(w: Array) -> Array:
        modes = lax.scan(lambda modes, _: (step(modes), None), jnp.fft.rfft2(w), length=count)[0]
        return jnp.fft.irfft2(modes, w.shape[-2:])

    return advance


def corrected_step(case: Case, network: Field, start: Array) -> Field:
    forcing = start[..., 0] if case.has_conditions else None
    predict = own_steps(case.cells, case.dt / FLOW_STEPS_PER_SNAPSHOT, FLOW_STEPS_PER_SNAPSHOT, forcing)

    def step(w: Array) -> Array:
        return predict(w[..., 0])[..., None] + case.dt * network(
            jnp.concatenate([w, start], -1) if case.has_conditions else w
        )

    return step


def simulations(start: np.ndarray, step: float, count: int, snapshots: int) -> dict[str, Callable[[], np.ndarray]]:
    """Ways to get the last of so many snapshots: each solver on one device, and with the batch shared among all."""
    devices, forms = jax.devices("cpu"), {}
    for name, build in (("exponax", exponax_steps), ("jax", own_steps)):
        advance = build(start.shape[-1], step, count)

        def run(w: Array, advance: Field = advance) -> Array:
            return lax.scan(lambda w, _: (advance(w),) * 2, w, length=snapshots)[1].swapaxes(0, 1)

        for shares in {1, math.gcd(len(start), len(devices))}:
            mesh, batch = Mesh(np.array(devices[:shares]), ("batch",)), PartitionSpec("batch")
            compiled = jax.jit(jax.shard_map(run, mesh=mesh, in_specs=batch, out_specs=batch, check_vma=False))
            given = jax.device_put(start, NamedSharding(mesh, batch))
            forms[f"{name}, {shares}"] = partial(lambda function, w: np.asarray(function(w))[:, -1], compiled, given)
    return forms
