"""Solvers by the names that configs use."""

from collections.abc import Callable
from functools import partial

from closure.errors import require_choice
from closure.solvers.adaptive import AdaptiveSolver
from closure.solvers.base import Scheme, Solver
from closure.solvers.exponential import ETDRK
from closure.solvers.external import METHODS, TorchdiffeqSolver
from closure.solvers.fixed import FixedSolver
from closure.solvers.imex import KenCarp47
from closure.solvers.rosenbrock import Rodas4P
from closure.solvers.runge_kutta import EXPLICIT_TABLEAUS, RungeKutta

SCHEMES: dict[str, Callable[[], Scheme]] = {
    **{name.lower(): partial(RungeKutta, name) for name in EXPLICIT_TABLEAUS},
    **{f"etdrk{order}": partial(ETDRK, order) for order in (1, 2, 3, 4)},
    "krogstad": partial(ETDRK, krogstad=True),
    "kencarp47": KenCarp47,
    "kencarp47_newton": partial(KenCarp47, "newton"),
    "kencarp47_anderson": partial(KenCarp47, "anderson"),
    "rodas4p": Rodas4P,
}


def solver_by_name(method: str, step: float | None, adaptive: bool, rtol: float, atol: float, max_steps: int) -> Solver:
    require_choice("method", method, *SCHEMES, *METHODS)
    if method in METHODS:
        return TorchdiffeqSolver(method, step, rtol=rtol, atol=atol, max_steps=max_steps)
    scheme = SCHEMES[method]()
    return AdaptiveSolver(scheme, step, rtol, atol, max_steps) if adaptive else FixedSolver(scheme, step)
