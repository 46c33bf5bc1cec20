"""Systems of ordinary differential equations."""

from collections.abc import Sequence

import torch

from closure.equations.base import Equation
from closure.errors import SetupError
from closure.grid import NO_SPACE
from closure.linear import Linear


class ODE(Equation):
    """du/dt = rates * u + explicit(t, u) for states (batch, channel), which have no axis of space.

    `rates` has one number for each variable, and is the stiff part that exponential and implicit schemes treat.
    """

    def __init__(self, rates: Sequence[float] | None = None) -> None:
        if rates is not None and len(rates) != self.channels:
            raise SetupError(f"rates must have one number for each of the {self.channels} channels, not {len(rates)}.")
        symbol = None if rates is None else torch.as_tensor(rates, dtype=torch.float64)
        super().__init__(NO_SPACE, None if symbol is None else Linear(NO_SPACE, symbol))
