"""Closures in closed form, whose few constants train like any network's weights."""

import torch
from torch import nn

from closure.equations import Equation
from closure.errors import SetupError, require_count, require_positive, require_range
from closure.grid import Grid
from closure.networks.flow_closures import FlowSmagorinsky, flow_of
from closure.networks.layers import WITHOUT_SPACE
from closure.tensors import State


def _require_no_memory(name: str, inputs: int, outputs: int) -> None:
    if inputs != outputs:
        raise SetupError(f"The {name} closure reads the present state alone. Use model=closure or model=hybrid.")


class Smagorinsky(nn.Module):
    """The divergence of nu * Gu, with the eddy viscosity nu = (H * constant)^2 |Gu| and G the difference over H.

    For a two-dimensional flow, Gu is twice the strain.
    """

    reads_conditions = False

    def __init__(
        self, grid: Grid, inputs: int = 1, outputs: int = 1, constant: float = 0.3, equation: Equation | None = None
    ) -> None:
        super().__init__()
        grid.require_space("The Smagorinsky closure", WITHOUT_SPACE)
        require_positive("constant", constant)
        _require_no_memory("Smagorinsky", inputs, outputs)
        self.grid, self.of_flow = grid, None
        if grid.ndim == 1:
            self.constant = nn.Parameter(torch.tensor([float(constant)]))
        else:
            self.of_flow = FlowSmagorinsky(
                flow_of(equation, "With several axes, Smagorinsky"), inputs, outputs, constant
            )

    def forward(self, u: State) -> State:
        if self.of_flow:
            return self.of_flow(u)
        left, right = self.grid.face_values(u)
        return self.grid.divergence(self.constant**2 * (right - left).abs() * (right - left))


class Polynomial(nn.Module):
    """The sum of c_m x^m in each cell and channel, with x = (u - input_shift) / input_scale. It starts at 0.

    With `autoregressive` the inputs are the last state, the present one and the defect between them, and a trained
    share of what the polynomial missed over that step is added: the mean of an AR(1) process.
    """

    reads_conditions = False

    def __init__(
        self,
        inputs: int = 1,
        outputs: int = 1,
        degree: int = 4,
        autoregressive: bool = False,
        input_shift: float = 0.0,
        input_scale: float = 1.0,
    ) -> None:
        super().__init__()
        require_count("degree", degree)
        require_range("input_shift", input_shift, -torch.inf)
        require_positive("input_scale", input_scale)
        if not autoregressive:
            _require_no_memory("polynomial", inputs, outputs)
        elif inputs != 3 * outputs:
            raise SetupError("autoregressive needs one past state and its defect. Use model=defects model.memory=1.")
        self.input_shift, self.input_scale = input_shift, input_scale
        self.coefficients = nn.Parameter(torch.zeros(degree + 1, outputs))
        self.correlation = nn.Parameter(torch.zeros(1)) if autoregressive else None

    def forward(self, u: State) -> State:
        if self.correlation is None:
            return self._evaluate(u)
        last, present, defect = u.chunk(3, 1)
        return self._evaluate(present) + self.correlation * (defect - self._evaluate(last))

    def _evaluate(self, u: State) -> State:
        x = (u - self.input_shift) / self.input_scale
        value, *lower = self.coefficients.view(*self.coefficients.shape, *[1] * (u.ndim - 2)).flip(0)
        for coefficient in lower:
            value = value * x + coefficient
        return value
