"""An equation integrated by a solver."""

from closure.equations import Equation
from closure.models.base import Model
from closure.solvers import Solver
from closure.tensors import PerSample, State


class ContinuousModel(Model):
    """Closure models, neural ODEs and ANODEs; with a plain equation, baselines and fine simulations."""

    def __init__(self, equation: Equation, solver: Solver, dt: float, warmup: int = 1) -> None:
        super().__init__(dt, equation.channels - equation.hidden, equation.hidden, warmup)
        self.equation, self.solver = equation, solver
        self.step = solver.bind(equation, dt)

    def forward(self, t: PerSample, state: State) -> State:
        return self.step(t, state)
