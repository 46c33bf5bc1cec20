"""Inflow, outflow and forcing for any local equation, with or without a closure."""

import math
from collections.abc import Callable

import torch

from closure.equations.base import Equation
from closure.errors import SetupError
from closure.modules import example_weight
from closure.tensors import Constant, PerSample, State

HARMONICS = 8
# The cells of the boundary channel: the inflow's mean, sine and cosine amplitudes, then the mirror factor of s.
AMPLITUDES = 1 + 2 * HARMONICS
MIRROR = AMPLITUDES


class InflowOutflow(Equation):
    """`interior` plus a steady forcing, with u = a(t) at the left end and no gradient at the right.

    Each sample carries its own conditions as channels that never change, so they pass through windows, batches and
    solvers like any data. The channels are: the interior's observed fields (u, or u and s), a forcing for each, the
    boundary channel, and the interior's hidden ones. a(t) is a Fourier series of period 2 pi.

    The state is extended by as many ghost cells as `interior` can see. Its stencils and convolutions then need to know
    nothing of the boundary: whatever wraps round lands in the ghost cells, and is cut off.
    """

    def __init__(self, interior: Equation) -> None:
        super().__init__(interior.grid)
        if interior.grid.ndim != 1 or interior.grid.shape[0] <= MIRROR:
            raise SetupError(f"Inflow needs one dimension with more than {MIRROR} cells. Raise pde.cells.")
        self.interior, self.hidden = interior, interior.hidden
        self.fields = interior.channels - interior.hidden
        self.channels = interior.channels + self.fields + 1
        self.ghosts = _reach(interior)
        harmonics = torch.arange(1, HARMONICS + 1, dtype=torch.float64)
        self._frequencies = Constant(torch.cat([harmonics.new_zeros(1), harmonics, harmonics]))
        self._phases = Constant(torch.cat([harmonics.new_zeros(1), 0 * harmonics + math.pi / 2, 0 * harmonics]))

    def inflow(self, t: PerSample, state: State) -> PerSample:
        amplitudes = state[:, 2 * self.fields, None, :AMPLITUDES]
        return (amplitudes * (self._frequencies.like(t) * t - self._phases.like(t)).cos()).sum(-1, keepdim=True)

    def explicit(self, t: PerSample, u: State) -> State:
        return self._bounded(self.interior, t, u, forced=True)

    def physics(self, t: PerSample, u: State) -> State:
        return self._bounded(self.interior.physics, t, u, forced=True)

    def learned(self, t: PerSample, u: State) -> State:
        return self._bounded(self.interior.learned, t, u, forced=False)

    def forward(self, t: PerSample, u: State) -> State:
        return self.explicit(t, u)

    def _bounded(self, term: Callable[[PerSample, State], State], t: PerSample, state: State, forced: bool) -> State:
        fields, ghosts = self.fields, self.ghosts
        conditions = state[:, fields : 2 * fields + 1]
        extended = [self.grid.pad_open(state[:, :1], ghosts, self.inflow(t, state))]
        if fields > 1:
            mirror = conditions[:, -1:, MIRROR : MIRROR + 1]
            extended.append(self.grid.pad_open(state[:, 1:fields], ghosts, mirror=mirror))
        if self.hidden:
            extended.append(self.grid.pad_open(state[:, -self.hidden :], ghosts))
        rate = term(t, torch.cat(extended, 1)).narrow(-1, ghosts, state.shape[-1])
        observed = rate[:, :fields] + conditions[:, :fields] if forced else rate[:, :fields]
        return torch.cat([observed, torch.zeros_like(conditions), *[rate[:, fields:]] * bool(self.hidden)], 1)


@torch.no_grad()
def _reach(equation: Equation) -> int:
    """How many cells away a value is felt, found by letting one NaN spread."""
    (cells,) = equation.grid.shape
    like = example_weight(equation)
    probe = like.new_zeros(1, equation.channels, 2 * cells + 3)
    probe[..., cells + 1] = math.nan
    try:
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
