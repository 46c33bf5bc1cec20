"""The periodic convolutional network, on states laid out as (batch, cells, channel)."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from benchmarks.cases import Case

Weights = list[Array]
Field = Callable[[Array], Array]

ACTIVATIONS: dict[str, Field] = {
    "tanh": jnp.tanh,
    "relu": jax.nn.relu,
    "gelu": partial(jax.nn.gelu, approximate=False),
    "silu": jax.nn.silu,
}


def _library_layer(weight: Array, bias: Array) -> Field:
    halo = weight.shape[2] // 2

    def apply(x: Array) -> Array:
        padded = jnp.concatenate([x[..., x.shape[2] - halo :], x, x[..., :halo]], axis=2)
        return lax.conv_general_dilated(padded, weight, (1,), "VALID") + bias[:, None]

    return apply


def _banded_matrix(weight: Array, offsets: np.ndarray) -> Array:
    """The matrix that applies tap `offsets[source, target]` from each source cell to each target cell."""
    taps = (offsets[..., None] == np.arange(weight.shape[2])).astype(weight.dtype)
    return jnp.einsum("stk,oik->sito", taps, weight).reshape(len(offsets) * weight.shape[1], -1)


def blocked_layer(weight: Array, bias: Array, block: int, cells: int, transposed: bool) -> Field:
    """One matrix product for all blocks of cells. It multiplies zeros, but fills the vector registers.

    Activations have a row per block, or a column if `transposed`.
    """
    _, inputs, width = weight.shape
    halo = width // 2
    edge = halo * inputs
    if block == cells:
        offsets = (np.arange(cells)[:, None] - np.arange(cells) + halo) % cells
    else:
        offsets = np.arange(block + 2 * halo)[:, None] - np.arange(block)
    matrix, biases = _banded_matrix(weight, offsets), jnp.tile(bias, block)

    def with_halo(x: Array, axis: int) -> Array:
        if block == cells:
            return x
        left = jnp.roll(lax.slice_in_dim(x, block * inputs - edge, None, axis=axis), 1, axis=1)
        right = jnp.roll(lax.slice_in_dim(x, 0, edge, axis=axis), -1, axis=1)
        return jnp.concatenate([left, x, right], axis)

    def by_rows(x: Array) -> Array:
        patches = with_halo(x.reshape(-1, cells // block, block * inputs), axis=2)
        return patches.reshape(-1, len(matrix)) @ matrix + biases

    def by_columns(x: Array) -> Array:
        patches = with_halo(x.reshape(block * inputs, cells // block, -1), axis=0)
        return matrix.T @ patches.reshape(len(matrix), -1) + biases[:, None]

    return by_columns if transposed else by_rows


def build_network(case: Case, weights: Weights, block: int | None, transposed: bool) -> Field:
    """Build once per loss, so that the weights are rearranged outside the time loop."""
    activation = ACTIVATIONS[case.activation]
    conservative = case.equation != "lorenz96"
    pairs = zip(weights[::2], weights[1::2], strict=True)
    layers = [
        blocked_layer(*layer, block, case.cells, transposed) if block else _library_layer(*layer) for layer in pairs
    ]

    def swap_layout(x: Array) -> Array:
        """Between the state's layout and the layers', in either direction."""
        if not block:
            return x.swapaxes(1, 2)
        return x.reshape(len(x), case.cells // block, -1).T if transposed else x

    def network(u: Array) -> Array:
        x = swap_layout(jnp.concatenate([u, u * u], axis=-1) if conservative else u)
        for layer in layers[:-1]:
            x = activation(layer(x))
        x = swap_layout(layers[-1](x)).reshape(len(u), case.cells, -1)
        return jnp.roll(x, -1, axis=1) - x if conservative else x

    return network
