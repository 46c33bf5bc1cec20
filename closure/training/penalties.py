"""The penalties of thesis Table 5.8, before their weight."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from closure.modules import trainable
from closure.networks import predicted_eigenvalues


def _mean_square(model: nn.Module) -> Tensor:
    sizes = [(x.abs() if x.is_complex() else x).flatten() for x in trainable(model)]
    return torch.cat(sizes).square().mean()


PENALTIES: dict[str, Callable[[nn.Module], Tensor]] = {
    "l2": _mean_square,
    "spectral_radius": lambda model: predicted_eigenvalues(model).abs().max(),
    "spectral_abscissa": lambda model: predicted_eigenvalues(model).real.max(),
    "eigenvalue_squares": lambda model: torch.view_as_real(predicted_eigenvalues(model)).square().sum(),
    "unstable_squares": lambda model: predicted_eigenvalues(model).real.relu().square().sum(),
}
