"""Neural closure models in PyTorch: learned terms that make a coarse simulation track a fine one."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that the command line answers --help without loading torch.
_EXPORTS = {
    "acceleration": ["Accelerator"],
    "app.api": ["inspect", "train"],
    "app.trained": ["load"],
    "data": [
        "RandomInflow",
        "RandomSeries",
        "RandomWaves",
        "Simulation",
        "Trajectories",
        "WhiteNoise",
        "block_average",
    ],
    "data.filters": ["gaussian", "spectral_cutoff", "subsample"],
    "data.subgrid": ["compress", "energy_split", "fit_compression", "reconstruct"],
    "equations": ["Burgers", "ClosedEquation", "Equation", "KuramotoSivashinsky", "Lorenz96", "TwoScaleLorenz96"],
    "equations.custom": ["CustomEquation", "NoEquation"],
    "equations.inflow": ["InflowOutflow"],
    "equations.skew_symmetric": ["KortewegDeVries", "SkewSymmetricBurgers"],
    "equations.subgrid": ["WithSubgrid"],
    "errors": ["SetupError"],
    "evaluation": ["Evaluation"],
    "gradients": ["BacksolveAdjoint", "ForwardSensitivity", "interpolating_adjoint", "quadrature_adjoint"],
    "grid": ["Grid"],
    "linear": ["Linear", "Stencil"],
    "models": ["ContinuousModel", "DiscreteModel", "Model"],
    "networks": ["ConvGRU", "ConvNet", "EnergyConservingClosure", "Polynomial", "QuadraticFlux", "Smagorinsky"],
    "solvers": ["ETDRK", "AdaptiveSolver", "FixedSolver", "KenCarp47", "Rodas4P", "RungeKutta", "TorchdiffeqSolver"],
    "training": ["Stage", "Trainer"],
    "units": ["Units"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'closure' has no attribute {name!r}")
    return getattr(import_module(f"closure.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
