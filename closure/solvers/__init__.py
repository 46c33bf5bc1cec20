"""Time integration. A `Scheme` takes one step; a `Solver` covers one snapshot interval with such steps."""

from closure.solvers.adaptive import AdaptiveSolver
from closure.solvers.base import Scheme, Solver, Step, Work
from closure.solvers.exponential import ETDRK
from closure.solvers.external import TorchdiffeqSolver
from closure.solvers.fixed import FixedSolver, SchemeSolver
from closure.solvers.imex import KenCarp47
from closure.solvers.rosenbrock import Rodas4P
from closure.solvers.runge_kutta import RungeKutta

__all__ = [
    "ETDRK",
    "AdaptiveSolver",
    "FixedSolver",
    "KenCarp47",
    "Rodas4P",
    "RungeKutta",
    "Scheme",
    "SchemeSolver",
    "Solver",
    "Step",
    "TorchdiffeqSolver",
    "Work",
]
