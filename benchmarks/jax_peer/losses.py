"""Rollouts and their loss. Snapshots are laid out as (batch, time, *cells, channel)."""

from collections.abc import Callable
from typing import Any

import diffrax
import jax
import jax.numpy as jnp
from jax import Array, lax

from benchmarks.cases import ABSOLUTE_TOLERANCE, ANODE_DECAY, RELATIVE_TOLERANCE, Case

from .architectures import build_architecture
from .equations import burgers, ks_convection, ks_linear, lorenz96
from .flow import corrected_step
from .network import Field, Weights, build_network
from .solvers import etdrk4, interpolating_adjoint, runge_kutta
from .strategies import Strategy

# Above this, a transform is an FFT rather than a matrix product.
_LARGEST_DENSE_GRID = 128
# Room for rejected and subdivided steps. A solve that needs more gives an infinite loss.
_ADAPTIVE_STEPS_PER_SNAPSHOT = 4


def _scan(strategy: Strategy, step: Callable[..., Any], start: Array, inputs: Array | None, length: int) -> Any:
    if strategy.recompute:
        step = jax.checkpoint(step, prevent_cse=False)
    return lax.scan(step, start, inputs, length=length, unroll=strategy.unrolled)


def _iterate(strategy: Strategy, step: Field, start: Array, steps: int, observe: Field = lambda x: x) -> Array:
    def advance(state: Array, _: None) -> tuple[Array, Array]:
        state = step(state)
        return state, observe(state)

    return _scan(strategy, advance, start, None, steps)[1]


def _adaptive(case: Case, field: Field, start: Array) -> Array:
    times = case.dt * jnp.arange(1, case.steps + 1, dtype=case.dtype)
    controller = diffrax.PIDController(rtol=RELATIVE_TOLERANCE, atol=ABSOLUTE_TOLERANCE)
    max_steps = _ADAPTIVE_STEPS_PER_SNAPSHOT * case.steps

    def solve(u: Array) -> Array:
        return diffrax.diffeqsolve(
            diffrax.ODETerm(lambda t, y, args: field(y[None])[0]),
            diffrax.Tsit5(),
            t0=0.0,
            t1=times[-1],
            dt0=case.dt,
            y0=u,
            saveat=diffrax.SaveAt(ts=times),
            stepsize_controller=diffrax.ClipStepSizeController(controller, step_ts=times),
            # A checkpoint at every step keeps recomputation to its minimum.
            adjoint=diffrax.RecursiveCheckpointAdjoint(checkpoints=max_steps),
            max_steps=max_steps,
            throw=False,
        ).ys

    return jax.vmap(solve, out_axes=1)(start)


def _delay(case: Case, strategy: Strategy, network: Field, past: Array) -> Array:
    predictor = runge_kutta("RK4", lorenz96, case.dt)

    def step(history: Array) -> Array:
        u = predictor(history[..., -1:]) + case.dt * network(history)
        return jnp.concatenate([history[..., 1:], u], axis=-1)

    history = past[-case.memory - 1 :, ..., 0].transpose(1, 2, 0)
    return _iterate(strategy, step, history, case.steps, observe=lambda state: state[..., -1:])


def _anode(case: Case, strategy: Strategy, network: Field, past: Array) -> Array:
    def field(state: Array) -> Array:
        known = jnp.concatenate([lorenz96(state[..., :1]), -ANODE_DECAY * state[..., 1:]], axis=-1)
        return known + network(state)

    step = runge_kutta("RK4", field, case.dt)

    def forced_step(hidden: Array, u: Array) -> tuple[Array, None]:
        return step(jnp.concatenate([u, hidden], axis=-1))[..., 1:], None

    hidden = jnp.zeros((*past.shape[1:3], case.memory), past.dtype)
    hidden = _scan(strategy, forced_step, hidden, past[:-1], case.warmup - 1)[0]
    start = jnp.concatenate([past[-1], hidden], axis=-1)
    return _iterate(strategy, step, start, case.steps, observe=lambda state: state[..., :1])


def _predict(case: Case, strategy: Strategy, network: Field, past: Array) -> Array:
    """Maps past to future snapshots, both with time as their first axis."""
    start = past[-1]

    def closed_burgers(u: Array) -> Array:
        return burgers(case, u) + network(u)

    match case.equation, case.method:
        case "ks_spectral", "etdrk4":
            transform, step, inverse = etdrk4(case, network, dense=case.cells <= _LARGEST_DENSE_GRID)
            return inverse(_iterate(strategy, step, transform(start), case.steps))
        case "ks_finite_volume", "derivative":
            return (ks_linear(case, start) + ks_convection(case, start) + network(start))[None]
        case "ks_finite_volume", "adjoint":
            return interpolating_adjoint(case, network, start)
        case "burgers", "euler":
            return _iterate(strategy, lambda u: u + case.dt * closed_burgers(u), start, case.steps)
        case "burgers", "tsit5":
            return _iterate(strategy, runge_kutta("Tsit5", closed_burgers, case.dt), start, case.steps)
        case "burgers", "tsit5_adaptive":
            return _adaptive(case, closed_burgers, start)
        case "navier_stokes", "corrector":
            return _iterate(strategy, corrected_step(case, network, start), start, case.steps)
        case "lorenz96", "delay":
            return _delay(case, strategy, network, past)
        case "lorenz96", "anode":
            return _anode(case, strategy, network, past)
    raise ValueError(f"The JAX peer has no {case.method!r} method for {case.equation!r}.")


def loss(case: Case, strategy: Strategy, weights: Weights, snapshots: Array) -> Array:
    by_time = snapshots.swapaxes(0, 1)
    if case.network == "convolutional" and len(case.shape) == 1:
        network = build_network(case, weights, strategy.block, strategy.transposed)
    else:
        network = build_architecture(case, weights, strategy.block)
    prediction = _predict(case, strategy, network, by_time[: case.warmup])
    return jnp.mean((prediction - by_time[case.warmup :]) ** 2)
