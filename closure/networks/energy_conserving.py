"""The closure of van Gastelen, Edeling and Sanderse (J. Comput. Phys. 508, 2024), which cannot add energy."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from closure.equations import Equation
from closure.errors import SetupError, require_choice, require_count
from closure.networks.convolutional import ConvNet
from closure.networks.layers import WITHOUT_SPACE
from closure.tensors import State
from closure.walls import WalledGrid


class EnergyConservingClosure(nn.Module):
    """B2'(k * B1 a) - B1'(k * B2 a) - B3'(q^2 * B3 a), where ' is the transpose and * is pointwise.

    k and q come from one `ConvNet` on a and f(u), and the B are learned convolutions. For any weights the first two
    terms are orthogonal to a, and the third, present if `dissipative`, takes energy away. The B give 0 for a constant
    u, so the sum of u is conserved. `a` is (u, s), or u alone. The `ConvNet` also reads the last `conditions` channels.
    The closure is the sum of so many `terms` of that form, each with its own k, q and B.
    """

    def __init__(
        self,
        equation: Equation,
        inputs: int,
        outputs: int,
        hidden: Sequence[int] = (20, 20),
        width: int = 5,
        stencil_width: int = 3,
        dissipative: bool = True,
        activation: str = "relu",
        input_scale: float = 1.0,
        rate_scale: float = 1.0,
        last_layer_gain: float = 1.0,
        conditions: int = 0,
        terms: int = 1,
    ) -> None:
        super().__init__()
        equation.grid.require_space("The energy-conserving closure", WITHOUT_SPACE)
        require_choice("dissipative", dissipative, True, False)
        require_count("stencil_width", stencil_width, 3)
        require_count("terms", terms)
        if stencil_width % 2 == 0:
            raise SetupError(f"stencil_width must be odd so that the stencil has a centre: try {stencil_width + 1}.")
        if inputs - conditions != outputs:
            raise SetupError("The energy-conserving closure maps a state to its rate of change. Use model=closure.")
        if isinstance(equation.grid, WalledGrid):
            raise SetupError("The energy-conserving closure would not conserve energy at walls. Use network=auto.")
        self.grid, self.resolved, self.dissipative = equation.grid, equation.channels, dissipative
        self.fields = terms * outputs  # of each of k, q and B a
        self.coefficients = ConvNet(
            equation.grid, inputs, self.fields * (1 + dissipative), hidden, width, activation,
            input_scale=input_scale, last_layer_gain=last_layer_gain, rate_scale=rate_scale, equation=equation,
        )  # fmt: skip
        self.stencils = nn.Parameter(
            torch.empty((2 + dissipative) * self.fields, outputs, *[stencil_width] * self.grid.ndim)
        )
        for stencil in self.stencils.data.split(outputs):
            nn.init.xavier_uniform_(stencil)

    def forward(self, inputs: State) -> State:
        a = inputs[:, : self.stencils.shape[1]]
        on_u, on_s = self.stencils[:, : self.resolved], self.stencils[:, self.resolved :]
        stencils = torch.cat([on_u - on_u.mean(self.grid.axes, keepdim=True), on_s], 1)
        k, *q = self.coefficients(inputs).split(self.fields, 1)
        first, second, *third = self._convolve(a, stencils).split(self.fields, 1)
        weighted = [-k * second, k * first, *([-(q[0] * q[0]) * third[0]] if self.dissipative else [])]
        return self._convolve(torch.cat(weighted, 1), stencils.transpose(0, 1).flip(self.grid.axes))

    def _convolve(self, x: State, weights: Tensor) -> State:
        reach = weights.shape[-1] // 2
        for axis in self.grid.axes:
            x = self.grid.pad(x, reach, reach, axis)
        return getattr(functional, f"conv{self.grid.ndim}d")(x, weights)
