"""The Galerkin projection of an equation on a basis."""

from closure import conditions
from closure.basis import Basis
from closure.equations.base import Equation
from closure.equations.ode import ODE
from closure.errors import SetupError
from closure.tensors import PerSample, State, per_sample


class Galerkin(ODE):
    """da/dt = the coefficients of f(u), where u is the field with the coefficients a, and f is the `full` equation.

    f is evaluated on its own grid, so it may have any form.
    """

    def __init__(self, full: Equation, basis: Basis) -> None:
        if basis.shape != (shape := (full.channels, *full.grid.shape)):
            raise SetupError(
                f"The basis is for fields of shape {basis.shape}, and the equation has {shape}. Keep the grid that "
                "the basis was fitted on."
            )
        super().__init__()
        self.full, self.basis, self.channels = full, basis, len(basis)
        self.names = tuple(f"mode_{index}" for index in range(len(basis)))

    def explicit(self, t: PerSample, u: State) -> State:
        fields = self.basis.reconstruct(u)
        with conditions.on_grid(self.full.grid.ndim):
            return self.basis.project_change(self.full(per_sample(t, fields), fields))
