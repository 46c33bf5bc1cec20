"""The package's networks in any dimension, on states laid out as (batch, *cells, channel)."""

from collections.abc import Iterator

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from benchmarks.cases import Case

from .network import ACTIVATIONS, Field, Weights, blocked_layer


def _padded(x: Array, halo: int, axis: int) -> Array:
    ends = lax.slice_in_dim(x, x.shape[axis] - halo, None, axis=axis), lax.slice_in_dim(x, 0, halo, axis=axis)
    return jnp.concatenate([ends[0], x, ends[1]], axis)


def _layer(weight: Array, bias: Array, block: int | None, cells: int) -> Field:
    """With a `block`, one banded matrix product gives so many cells of the last axis. Otherwise it is XLA's own."""
    (outputs, inputs, *_, width), axes = weight.shape, weight.ndim - 2
    halo = width // 2
    if width == 1:
        return lambda x: x @ weight.reshape(outputs, inputs).T + bias

    if axes == 1 and block:
        banded = blocked_layer(weight, bias, block, cells, False)
        return lambda x: banded(x).reshape(len(x), cells, outputs)

    def by_library(x: Array) -> Array:
        for axis in range(1, axes + 1):
            x = _padded(x, halo, axis)
        layout = "N" + "HW"[:axes] + "C"
        return lax.conv_general_dilated(
            x, weight, (1,) * axes, "VALID", None, None, (layout, "OI" + layout[1:-1], layout)
        )

    if block is None:
        return lambda x: by_library(x) + bias
    taps = (np.arange(block + 2 * halo)[:, None, None] - np.arange(block)[:, None] == np.arange(width)).astype(
        bias.dtype
    )
    matrix = jnp.einsum("stk,oirk->rsito", taps, weight.reshape(outputs, inputs, -1, width)).reshape(
        -1, block * outputs
    )

    def by_blocks(x: Array) -> Array:
        blocks, edge = x.reshape(*x.shape[:2], -1, block * inputs), halo * inputs
        left, right = jnp.roll(blocks[..., -edge:], 1, 2), jnp.roll(blocks[..., :edge], -1, 2)
        rows = _padded(jnp.concatenate([left, blocks, right], -1), halo, 1)
        patches = jnp.concatenate([rows[:, tap : tap + x.shape[1]] for tap in range(width)], -1)
        return (patches.reshape(-1, len(matrix)) @ matrix).reshape(*x.shape[:-1], outputs) + bias

    return by_blocks


def _spectral(weight: Array, shape: tuple[int, ...], dense: bool) -> Field:
    """With `dense`, the few modes that are kept come from matrix products and not from FFTs."""
    matrices, axes, kept = (
        lax.complex(weight[..., 0, :], weight[..., 1, :]),
        tuple(range(1, len(shape) + 1)),
        weight.shape[-4],
    )
    rows = np.arange(len(weight)) - len(weight) // 2

    def waves(modes: np.ndarray, cells: int) -> np.ndarray:
        return np.exp(-2j * np.pi * np.outer(modes, np.arange(cells)) / cells).astype(matrices.dtype)

    def mixed(modes: Array) -> Array:
        return jnp.einsum("b...i,...io->b...o", modes, matrices)

    def by_transforms(x: Array) -> Array:
        modes = jnp.fft.rfftn(x, axes=axes)[..., :kept, :]
        if len(shape) == 1:
            return jnp.fft.irfft(mixed(modes), shape[0], 1)
        result = jnp.pad(mixed(modes[:, rows]), ((0, 0), (0, shape[0] - len(rows)), (0, 0), (0, 0)))
        return jnp.fft.irfftn(jnp.roll(result, rows[0], 1), shape, axes)

    def by_products(x: Array) -> Array:
        last = waves(np.arange(kept), shape[-1])
        modes = lax.complex(*jnp.split(jnp.einsum("kn,...nc->...kc", np.concatenate([last.real, last.imag]), x), 2, -2))
        if len(shape) == 1:
            result = mixed(modes)
        else:
            first = waves(rows, shape[0])
            result = jnp.einsum("rn,brkc->bnkc", first.conj(), mixed(jnp.einsum("rn,bnkc->brkc", first, modes)))
        back = last * (np.where(np.arange(kept), 2, 1) / np.prod(shape)).astype(x.dtype)[:, None]
        return jnp.einsum(
            "kn,...kc->...nc", np.concatenate([back.real, back.imag]), jnp.concatenate([result.real, result.imag], -2)
        )

    return by_products if dense else by_transforms


def build_architecture(case: Case, weights: Weights, block: int | None) -> Field:
    """Build once per loss, so that the weights are rearranged outside the time loop."""
    act, axes, hidden = ACTIVATIONS[case.activation], range(1, len(case.shape) + 1), case.channels[1:-1]
    remaining: Iterator[Array] = iter(weights)

    def layers(count: int, level: int = 0) -> list[Field]:
        return [_layer(next(remaining), next(remaining), block, case.cells >> level) for _ in range(count)]

    def through(stack: list[Field], x: Array) -> Array:
        for layer in stack:
            x = act(layer(x))
        return x

    if case.network == "fno":
        gates, lifting = next(remaining).reshape(len(hidden), -1), layers(2)
        spectral = [_spectral(next(remaining), case.shape, dense=bool(block)) for _ in hidden]
        pointwise, projecting = [layers(3) for _ in hidden], layers(1)

        def body(x: Array) -> Array:
            x = lifting[1](act(lifting[0](x)))
            for waves, (local, narrowing, widening), gate in zip(spectral, pointwise, gates, strict=True):
                outer = (lambda y: y) if waves is spectral[-1] else act
                x = outer(widening(act(narrowing(outer(waves(x) + local(x))))) + gate * x)
            return through(projecting, x)

    elif case.network == "unet":
        down, up = ([layers(2, i) for i in levels] for levels in (range(len(hidden)), range(len(hidden) - 2, -1, -1)))

        def body(x: Array) -> Array:
            levels = [x := through(down[0], x)]
            for stack in down[1:]:
                for axis in axes:
                    x = x.reshape(*x.shape[:axis], -1, 2, *x.shape[axis + 1 :]).mean(axis + 1)
                levels.append(x := through(stack, x))
            for stack, level in zip(up, levels[-2::-1], strict=True):
                for axis in axes:
                    x = jnp.repeat(x, 2, axis)
                x = through(stack, jnp.concatenate([x, level], -1))
            return x

    elif case.network == "resnet":
        blocks, (lifting_layer,) = [layers(2) for _ in hidden], layers(1)

        def body(x: Array) -> Array:
            x = lifting_layer(x)
            for first, second in blocks:
                x = x + second(act(first(act(x))))
            return act(x)

    else:
        plain = layers(len(hidden))

        def body(x: Array) -> Array:
            return through(plain, x)

    (last,) = layers(1)

    def of_flux(u: Array) -> Array:
        flux = last(body(jnp.concatenate([u, u * u], -1)))
        return jnp.roll(flux, -1, 1) - flux

    return of_flux if len(case.shape) == 1 else lambda u: last(body(u))
