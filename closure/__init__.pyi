from .acceleration import Accelerator
from .app.cli.api import inspect, train
from .app.run.trained import TrainedModel, load
from .basis import Basis, fit_basis
from .conditions import Conditions
from .data import RandomInflow, RandomSeries, RandomWaves, Simulation, Trajectories, WhiteNoise, block_average
from .data.filters import gaussian, spectral_centred, spectral_cutoff, subsample
from .data.initial_conditions import RandomFlow
from .data.samplers import RandomForcing, RandomSignal, Uniform
from .data.subgrid import compress, energy_split, fit_compression, reconstruct
from .derivatives import derivative, laplacian
from .equations import Burgers, ClosedEquation, Equation, KuramotoSivashinsky, Lorenz96, TwoScaleLorenz96
from .equations.custom import CustomEquation, NoEquation
from .equations.galerkin import Galerkin
from .equations.inflow import InflowOutflow
from .equations.navier_stokes import NavierStokes
from .equations.ode import ODE
from .equations.skew_symmetric import KortewegDeVries, SkewSymmetricBurgers
from .equations.staggered import StaggeredFlow
from .equations.subgrid import WithSubgrid
from .equations.two_layer import TwoLayerFlow
from .equations.walled import Walled
from .errors import SetupError
from .evaluation import Evaluation
from .evaluation.spectra import SpectrumBias
from .gradients import BacksolveAdjoint, ForwardSensitivity, interpolating_adjoint, quadrature_adjoint
from .grid import Grid
from .linear import Linear, Stencil
from .models import ContinuousModel, DiscreteModel, Model
from .networks import ConvGRU, ConvNet, EnergyConservingClosure, Polynomial, QuadraticFlux, Smagorinsky
from .networks.dense import MLP
from .networks.flow_closures import Backscatter, DynamicSmagorinsky, ExponentialFilter, GradientModel, Leith
from .networks.flow_network import FlowNet
from .networks.fourier import FNO
from .networks.gated_flux import GatedFlux
from .networks.residual import ResNet
from .networks.unet import UNet
from .solvers import ETDRK, AdaptiveSolver, FixedSolver, KenCarp47, Rodas4P, RungeKutta, TorchdiffeqSolver
from .training import Stage, Trainer
from .units import Units
from .walls import WalledGrid

__version__: str
__all__ = [
    "ETDRK",
    "FNO",
    "MLP",
    "ODE",
    "Accelerator",
    "AdaptiveSolver",
    "Backscatter",
    "BacksolveAdjoint",
    "Basis",
    "Burgers",
    "ClosedEquation",
    "Conditions",
    "ContinuousModel",
    "ConvGRU",
    "ConvNet",
    "CustomEquation",
    "DiscreteModel",
    "DynamicSmagorinsky",
    "EnergyConservingClosure",
    "Equation",
    "Evaluation",
    "ExponentialFilter",
    "FixedSolver",
    "FlowNet",
    "ForwardSensitivity",
    "Galerkin",
    "GatedFlux",
    "GradientModel",
    "Grid",
    "InflowOutflow",
    "KenCarp47",
    "KortewegDeVries",
    "KuramotoSivashinsky",
    "Leith",
    "Linear",
    "Lorenz96",
    "Model",
    "NavierStokes",
    "NoEquation",
    "Polynomial",
    "QuadraticFlux",
    "RandomFlow",
    "RandomForcing",
    "RandomInflow",
    "RandomSeries",
    "RandomSignal",
    "RandomWaves",
    "ResNet",
    "Rodas4P",
    "RungeKutta",
    "SetupError",
    "Simulation",
    "SkewSymmetricBurgers",
    "Smagorinsky",
    "SpectrumBias",
    "Stage",
    "StaggeredFlow",
    "Stencil",
    "TorchdiffeqSolver",
    "TrainedModel",
    "Trainer",
    "Trajectories",
    "TwoLayerFlow",
    "TwoScaleLorenz96",
    "UNet",
    "Uniform",
    "Units",
    "Walled",
    "WalledGrid",
    "WhiteNoise",
    "WithSubgrid",
    "block_average",
    "compress",
    "derivative",
    "energy_split",
    "fit_basis",
    "fit_compression",
    "gaussian",
    "inspect",
    "interpolating_adjoint",
    "laplacian",
    "load",
    "quadrature_adjoint",
    "reconstruct",
    "spectral_centred",
    "spectral_cutoff",
    "subsample",
    "train",
]
