"""A conservative closure that is linear in its parameters."""

import torch
from torch import nn
from torch.nn import functional

from closure.errors import SetupError, require_positive
from closure.grid import Grid
from closure.networks.layers import require_face_stencil
from closure.tensors import State


class QuadraticFlux(nn.Module):
    """v[i + 1/2] - v[i - 1/2], where v weighs each of `width` cells round a face and each product of two.

    That is the form of the error that filtering and discretising a quadratic equation leave. It starts at 0.
    """

    reads_conditions = False

    def __init__(
        self, grid: Grid, inputs: int = 1, outputs: int = 1, width: int = 8, output_scale: float = 1.0
    ) -> None:
        super().__init__()
        require_face_stencil("The quadratic flux", grid, width)
        require_positive("output_scale", output_scale)
        if (inputs, outputs) != (1, 1):
            raise SetupError("The quadratic flux needs one field. Use network=convolutional.")
        self.grid, self.width, self.output_scale = grid, width, output_scale
        # The weights of u[i] first, then those of u[i] u[i + gap] for each gap.
        self.weights = nn.ParameterList(torch.zeros(1, 1, count) for count in (width, *range(width, 0, -1)))

    def forward(self, u: State) -> State:
        x = self.grid.pad(u, self.width // 2, self.width // 2)
        terms = [x, *(x[..., : x.shape[-1] - gap] * x[..., gap:] for gap in range(self.width))]
        first, *rest = (functional.conv1d(term, weights) for term, weights in zip(terms, self.weights, strict=True))
        return self.output_scale * sum(rest, first).diff()
