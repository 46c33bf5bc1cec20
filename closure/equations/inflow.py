"""Inflow, outflow and forcing for any local equation, with or without a closure."""

import math
from collections.abc import Callable

import torch

from closure import conditions
from closure.equations.base import Equation
from closure.errors import SetupError
from closure.modules import example_weight
from closure.tensors import PerSample, State


class InflowOutflow(Equation):
    """`interior` with u equal to the condition `inflow` at the left end, and no gradient at the right.

    The condition `forcing`, if there is one, is added. A subgrid variable has `forcing_subgrid`, and gains the factor
    `mirror` where space is mirrored.

    The state is extended by as many ghost cells as `interior` can see. Its stencils and convolutions then need to know
    nothing of the boundary: whatever wraps round lands in the ghost cells, and is cut off.
    """

    def __init__(self, interior: Equation) -> None:
        super().__init__(interior.grid)
        if interior.grid.ndim != 1:
            raise SetupError("Inflow needs one dimension. Use pde.boundary=periodic.")
        self.interior, self.channels, self.hidden = interior, interior.channels, interior.hidden
        self.fields = interior.channels - interior.hidden
        self.ghosts = _reach(interior)

    def explicit(self, t: PerSample, u: State) -> State:
        return self._bounded(self.interior, t, u, forced=True)

    def physics(self, t: PerSample, u: State) -> State:
        return self._bounded(self.interior.physics, t, u, forced=True)

    def learned(self, t: PerSample, u: State) -> State:
        return self._bounded(self.interior.learned, t, u, forced=False)

    def forward(self, t: PerSample, u: State) -> State:
        return self.explicit(t, u)

    def _bounded(self, term: Callable[[PerSample, State], State], t: PerSample, state: State, forced: bool) -> State:
        fields, ghosts, given = self.fields, self.ghosts, conditions.At(t)
        extended = [self.grid.pad_open(state[:, :1], ghosts, given["inflow"])]
        if fields > 1:
            extended.append(self.grid.pad_open(state[:, 1:fields], ghosts, mirror=given["mirror"]))
        if self.hidden:
            extended.append(self.grid.pad_open(state[:, fields:], ghosts))
        with conditions.with_fields(lambda field: self.grid.pad_open(field, ghosts, field[..., :1])):
            rate = term(t, torch.cat(extended, 1)).narrow(-1, ghosts, state.shape[-1])
        if not (forced and "forcing" in given):
            return rate
        names = ("forcing", "forcing_subgrid")[:fields]
        return rate + torch.cat([*conditions.as_channels(names, t, rate), torch.zeros_like(rate[:, fields:])], 1)


@torch.no_grad()
def _reach(equation: Equation) -> int:
    """How many cells away a value is felt, found by letting one NaN spread."""
    (cells,) = equation.grid.shape
    like = example_weight(equation)
    probe = like.new_zeros(1, equation.channels, 2 * cells + 3)
    probe[..., cells + 1] = math.nan
    try:
        with conditions.ignored():
            felt = equation(like.new_zeros(1, 1, 1), probe).isnan().any(1)[0].nonzero() - (cells + 1)
        reach = int(felt.abs().max()) if len(felt) else 1
    except RuntimeError:  # an operator that is tied to the number of cells, such as a spectral one
        reach = cells + 1
    if reach > cells:
        raise SetupError(
            f"Inflow needs an equation and network that see at most {cells} cells to each side. "
            "Use finite differences and a convolutional network, or pde.boundary=periodic."
        )
    return max(reach, 1)
