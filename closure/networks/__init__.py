"""Learned terms: modules that map a state to a field of the same shape in space."""

from closure.networks.classical import Polynomial, Smagorinsky
from closure.networks.convolutional import ConvNet
from closure.networks.dense import MLP
from closure.networks.energy_conserving import EnergyConservingClosure
from closure.networks.fourier import FNO
from closure.networks.quadratic_flux import QuadraticFlux
from closure.networks.recurrent import ConvGRU
from closure.networks.residual import ResNet
from closure.networks.spectrum import predicted_eigenvalues
from closure.networks.unet import UNet

__all__ = [
    "FNO",
    "MLP",
    "ConvGRU",
    "ConvNet",
    "EnergyConservingClosure",
    "Polynomial",
    "QuadraticFlux",
    "ResNet",
    "Smagorinsky",
    "UNet",
    "predicted_eigenvalues",
]
