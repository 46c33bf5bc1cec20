"""Learned terms: modules that map a state to a field of the same shape in space."""

from closure.networks.convolutional import ConvNet
from closure.networks.spectrum import predicted_eigenvalues

__all__ = ["ConvNet", "predicted_eigenvalues"]
