"""An equation extended by a variable that stands for the scales below its grid."""

import torch

from closure.equations.base import Equation
from closure.errors import SetupError
from closure.tensors import PerSample, State
from closure.walls import WalledGrid


class WithSubgrid(Equation):
    """d(u, s)/dt = (f(u), 0). Both channels are observed, and a closure moves energy between them."""

    channels = 2

    def __init__(self, resolved: Equation) -> None:
        if resolved.channels != 1 or resolved.grid.ndim != 1:
            raise SetupError(
                "A subgrid variable needs an equation of one field in one dimension. Set pde.subgrid=null."
            )
        if isinstance(resolved.grid, WalledGrid):
            raise SetupError("A subgrid variable has no value at a wall. Set pde.subgrid=null.")
        super().__init__(resolved.grid, resolved.linear.with_idle_channels(1, 1))
        self.resolved = resolved

    def explicit(self, t: PerSample, u: State) -> State:
        return torch.cat([self.resolved.explicit(t, u[:, :1]), torch.zeros_like(u[:, 1:])], 1)

    def physics(self, t: PerSample, u: State) -> State:
        return torch.cat([self.resolved(t, u[:, :1]), torch.zeros_like(u[:, 1:])], 1)
