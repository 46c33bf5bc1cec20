"""The basis of a reduced model."""

import math

import torch

from closure.app.config.schema import Resolved
from closure.basis import Basis
from closure.equations import Equation
from closure.errors import SetupError


def basis(settings: Resolved, full: Equation) -> Basis:
    """The fitted one or, until there is training data, a stand-in of the same shape."""
    modes, shape = settings.reduction.modes, (full.channels, *full.grid.shape)
    assert modes
    if modes > (size := math.prod(shape)):
        raise SetupError(f"reduction.modes is {modes}, and can be at most the {size} numbers of a state.")
    if settings.reduction.digest is None:
        directions = math.sqrt(size) * torch.eye(modes, size).unflatten(1, shape)
        return Basis(torch.zeros(shape), directions, torch.ones(full.channels))
    if settings.context.basis is None or len(settings.context.basis) != modes:
        raise SetupError("reduction.modes and reduction.digest must stay those of the run, whose weights need them.")
    return settings.context.basis
