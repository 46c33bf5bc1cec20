"""Eigenvalues of a network's linear skeleton."""

import torch
from torch import Tensor, nn

from closure.errors import SetupError
from closure.networks.convolutional import ConvNet
from closure.units import WithNetwork


def predicted_eigenvalues(model: nn.Module) -> Tensor:
    """The eigenvalues of the model's network without biases and activations (thesis Theorem 5.2).

    What is left is a convolution, so they are the Fourier transform of its response to one impulse.
    """
    network = next((module for module in model.modules() if isinstance(module, ConvNet)), None)
    if network is None or (network.inputs, network.outputs) != (1, 1):
        raise SetupError(
            "Eigenvalue penalties and predicted spectra need a convolutional network from one channel to one. "
            "Use one with model.memory=0, or training.penalty=l2."
        )
    if network.walls:
        raise SetupError(
            "Eigenvalue penalties and the spectrum diagnostic need a periodic domain. Between walls, use "
            "training.penalty=l2, or the jacobian_growth diagnostic."
        )
    impulse = next(network.parameters()).new_zeros(1, 1, *network.grid.shape)
    impulse.view(-1)[:1].fill_(1)
    response = network.weights_only(impulse)
    for owner in (module for module in model.modules() if isinstance(module, WithNetwork)):
        response = response * (owner.network_outputs.scale[0] / owner.network_inputs.scale[0])
    return torch.fft.fftn(response).flatten()
