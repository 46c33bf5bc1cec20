"""Semi-discrete equations, with and without a learned term."""

from closure.equations.base import Equation
from closure.equations.burgers import Burgers
from closure.equations.closed import ClosedEquation
from closure.equations.custom import CustomEquation, NoEquation
from closure.equations.flow import Flow
from closure.equations.galerkin import Galerkin
from closure.equations.inflow import InflowOutflow
from closure.equations.kuramoto_sivashinsky import KuramotoSivashinsky
from closure.equations.lorenz96 import Lorenz96, TwoScaleLorenz96
from closure.equations.navier_stokes import NavierStokes
from closure.equations.ode import ODE
from closure.equations.skew_symmetric import KortewegDeVries, SkewSymmetricBurgers
from closure.equations.staggered import StaggeredFlow
from closure.equations.subgrid import WithSubgrid
from closure.equations.two_layer import TwoLayerFlow
from closure.equations.walled import Walled

__all__ = [
    "ODE",
    "Burgers",
    "ClosedEquation",
    "CustomEquation",
    "Equation",
    "Flow",
    "Galerkin",
    "InflowOutflow",
    "KortewegDeVries",
    "KuramotoSivashinsky",
    "Lorenz96",
    "NavierStokes",
    "NoEquation",
    "SkewSymmetricBurgers",
    "StaggeredFlow",
    "TwoLayerFlow",
    "TwoScaleLorenz96",
    "Walled",
    "WithSubgrid",
]
