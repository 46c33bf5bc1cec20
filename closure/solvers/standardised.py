"""Tolerances that mean the same in any units."""

from dataclasses import dataclass

from closure.equations import Equation
from closure.equations.standardised import Standardised
from closure.solvers.base import Solver, Step, Work
from closure.units import Units


@dataclass(frozen=True)
class InUnits(Solver):
    """Solves for (u - shift) / scale, so that the tolerances of `solver` are shares of each field's deviation."""

    solver: Solver
    units: Units

    def bind(self, equation: Equation, dt: float, work: Work | None = None) -> Step:
        standardised = Standardised(equation, self.units)
        step, states = self.solver.bind(standardised, dt, work), standardised.states
        return lambda t, u: states.physical(step(t, states.standard(u)))
