"""Semi-discrete equations, with and without a learned term."""

from closure.equations.base import Equation
from closure.equations.burgers import Burgers
from closure.equations.closed import ClosedEquation
from closure.equations.kuramoto_sivashinsky import KuramotoSivashinsky
from closure.equations.lorenz96 import Lorenz96, TwoScaleLorenz96

__all__ = ["Burgers", "ClosedEquation", "Equation", "KuramotoSivashinsky", "Lorenz96", "TwoScaleLorenz96"]
