"""What convolutional and dense networks share."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from closure.errors import SetupError, require_choice, require_count, require_positive, require_range
from closure.grid import Grid

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "tanh": torch.tanh,
    "relu": torch.relu,
    "gelu": functional.gelu,
    "silu": functional.silu,
}
WITHOUT_SPACE = "Use network=mlp."


def require_layer_settings(
    hidden: Sequence[int],
    activation: str,
    input_shift: float,
    input_scale: float,
    output_scale: float,
    last_layer_gain: float,
) -> None:
    require_choice("activation", activation, *ACTIVATIONS)
    if not isinstance(hidden, Sequence):
        raise SetupError(f"hidden must list the channels of each hidden layer, such as [{hidden}].")
    for channels in hidden:
        require_count("each entry of hidden", channels)
    require_range("input_shift", input_shift, -math.inf)
    require_positive("input_scale", input_scale)
    require_positive("output_scale", output_scale)
    require_range("last_layer_gain", last_layer_gain)


def require_face_stencil(user: str, grid: Grid, width: int) -> None:
    grid.require_space(user, WITHOUT_SPACE)
    require_count("width", width, 2)
    if width % 2:
        raise SetupError(f"width must be even so that the stencil is centred on a face: try {width + 1}.")
    if grid.ndim != 1:
        raise SetupError(f"{user} needs one dimension. Use network=convolutional.")


def gated(x: Tensor) -> Tensor:
    """The first half of the channels, times tanh of the second."""
    value, gate = x.chunk(2, 1)
    return value * gate.tanh()


def initialised(kind: Callable[[int, int], Any], sizes: Sequence[int], last_layer_gain: float) -> nn.ModuleList:
    """A layer from each of the `sizes` to the next, with Glorot-uniform weights and biases of zero."""
    layers = [kind(before, after) for before, after in pairwise(sizes)]
    for layer in layers:
        nn.init.xavier_uniform_(layer.weight, gain=last_layer_gain if layer is layers[-1] else 1.0)
        nn.init.zeros_(layer.bias)
    return nn.ModuleList(layers)
