"""Models map a state to the next snapshot's state."""

from closure.models.base import Model
from closure.models.continuous import ContinuousModel
from closure.models.discrete import DiscreteModel

__all__ = ["ContinuousModel", "DiscreteModel", "Model"]
