"""The classical closures of two-dimensional turbulence, on either grid. Their constants train like weights.

Each gives the modes of the vorticity's rate of change. D is the size of one cell, S the strain, and |S|^2 = 2 S : S.
"""

import math

import torch
from torch import Tensor, nn

from closure.equations import Equation
from closure.equations.flow import Flow, sum_of_two
from closure.errors import SetupError, require_positive
from closure.tensors import Constant, State, sample_mean

# Keeps the gradient of a square root finite where a flow is at rest.
TINY = 1e-30


def flow_of(equation: Equation | None, user: str) -> Flow:
    if not isinstance(equation, Flow):
        raise SetupError(f"{user} needs closure.NavierStokes, StaggeredFlow or TwoLayerFlow, and units.network=false.")
    return equation


class FlowClosure(nn.Module):
    reads_conditions = False

    def __init__(self, equation: Equation, inputs: int, outputs: int, **constants: float) -> None:
        super().__init__()
        self.flow = flow_of(equation, f"The {type(self).__name__} closure")
        if not inputs == outputs == self.flow.channels:
            raise SetupError(f"The {type(self).__name__} closure reads the present state alone. Use model=closure.")
        for name, value in constants.items():
            require_positive(name, value)
        self.constants = nn.Parameter(torch.tensor([*map(float, constants.values())]))

    def forward(self, u: State) -> State:
        return self.flow.from_vorticity(self.rate(self.flow.vorticity_modes(u)))

    def rate(self, modes: Tensor) -> Tensor:
        raise NotImplementedError

    def strain_size(self, strain: Tensor) -> Tensor:
        """|S| at the cell centres."""
        normal, shear = strain.square().split(1, 1)
        return 2 * (normal + self.flow.at_centres(shear) + TINY).sqrt()

    def times_strain(self, factor: Tensor, strain: Tensor) -> Tensor:
        """For a `factor` at the cell centres."""
        return torch.cat([factor, self.flow.at_corners(factor)], 1) * strain


class FlowSmagorinsky(FlowClosure):
    """The stress -2 nu S, with nu = (constant * D)^2 |S|."""

    def __init__(self, equation: Equation, inputs: int, outputs: int, constant: float = 0.17) -> None:
        super().__init__(equation, inputs, outputs, constant=constant)

    def rate(self, modes: Tensor) -> Tensor:
        strain = self.flow.fields(self.flow.strain, modes)
        factor = -2 * (self.constants * self.flow.cell_size) ** 2
        return self.flow.of_stress(self.times_strain(factor * self.strain_size(strain), strain))


class Leith(FlowClosure):
    """The stress -2 nu S, with nu = (constant * D)^3 |grad w|."""

    def __init__(self, equation: Equation, inputs: int, outputs: int, constant: float = 0.3) -> None:
        super().__init__(equation, inputs, outputs, constant=constant)

    def rate(self, modes: Tensor) -> Tensor:
        flow = self.flow
        steepness = (flow.at_centres(sum_of_two(flow.fields(flow.gradient, modes).square())) + TINY).sqrt()
        factor = -2 * (self.constants * flow.cell_size).abs() ** 3
        return flow.of_stress(self.times_strain(factor * steepness, flow.fields(flow.strain, modes)))


class DynamicSmagorinsky(FlowClosure):
    """Smagorinsky's stress, whose squared constant is `factor` times that of Germano's identity.

    The test filter is sharp, at half the cut-off. The identity is averaged over the domain, without its negative parts.
    """

    def __init__(self, equation: Equation, inputs: int, outputs: int, factor: float = 1.0) -> None:
        super().__init__(equation, inputs, outputs, factor=factor)
        self.test_filter = self.flow.symbols(self.flow.grid.dealiasing_mask(0.5))

    def rate(self, modes: Tensor) -> Tensor:
        flow = self.flow
        (products, stress), (test_products, test_stress) = map(
            self._parts, (modes, self.test_filter.like(modes) * modes)
        )
        filtered = flow.fields(self.test_filter, flow.linear.to_modes(torch.cat([products, stress], 1)))
        resolved, modelled = filtered[:, :2] - test_products, 4 * test_stress - filtered[:, 2:]
        squared = sample_mean(sum_of_two(resolved * modelled).relu()) / (2 * sample_mean(modelled.square()) + TINY)
        return flow.of_stress(self.constants * squared * stress)

    def _parts(self, modes: Tensor) -> tuple[Tensor, Tensor]:
        """The momentum flux, and Smagorinsky's stress with a constant of 1, both without their traces."""
        flow = self.flow
        (u, v), strain = flow.fields(flow.velocity, modes).split(1, 1), flow.fields(flow.strain, modes)
        stress = self.times_strain(-2 * flow.cell_size**2 * self.strain_size(strain), strain)
        return flow.momentum_flux(u, v), stress


class GradientModel(FlowClosure):
    """Clark's stress, factor * D^2 / 12 * (grad u)(grad u)^T."""

    def __init__(self, equation: Equation, inputs: int, outputs: int, factor: float = 1.0) -> None:
        super().__init__(equation, inputs, outputs, factor=factor)

    def rate(self, modes: Tensor) -> Tensor:
        flow = self.flow
        (normal, shear), vorticity = flow.fields(flow.strain, modes).split(1, 1), flow.linear.from_modes(modes)
        stress = torch.cat([-flow.at_centres(shear * vorticity), flow.at_corners(normal) * vorticity], 1)
        return flow.of_stress(self.constants * flow.cell_size**2 / 12 * stress)


class ExponentialFilter(FlowClosure):
    """Damps each mode by the share 1 - exp(-strength * (k D - cutoff * pi)^4) in the time `step`, above the cutoff.

    It acts as a rate, which no solver whose step is at most twice as long finds stiff.
    """

    def __init__(
        self, equation: Equation, inputs: int, outputs: int, step: float, strength: float = 23.6, cutoff: float = 0.65
    ) -> None:
        super().__init__(equation, inputs, outputs, strength=strength, cutoff=cutoff)
        require_positive("step", step)
        self.step, self.angles = step, Constant(self.flow.cell_size * self.flow.grid.wavenumbers_squared().sqrt())

    def rate(self, modes: Tensor) -> Tensor:
        strength, cutoff = self.constants.abs()
        excess = (self.angles.like(modes) - cutoff * math.pi).relu()
        return torch.expm1(-strength * excess**4) / self.step * modes


class Backscatter(FlowClosure):
    """The closure of Jansen and Held (Ocean Modelling 80, 2014).

    A biharmonic viscosity, D^2 times Smagorinsky's, gives the rate d. A negative viscosity returns `share` of the
    energy that d takes from the domain.
    """

    def __init__(
        self, equation: Equation, inputs: int, outputs: int, constant: float = 0.1, share: float = 0.9
    ) -> None:
        super().__init__(equation, inputs, outputs, constant=constant, share=share)

    def rate(self, modes: Tensor) -> Tensor:
        flow, (constant, share) = self.flow, self.constants
        squared, size = flow.wavenumbers_squared.like(modes), self.strain_size(flow.fields(flow.strain, modes))
        curvature = -squared * modes  # the Laplacian of the vorticity
        on_grid = flow.linear.from_modes(curvature)
        flux = (constant * flow.cell_size**2) ** 2 * flow.at_corners(size) * on_grid
        vorticity = flow.linear.from_modes(modes)
        # These are the means of psi times each rate, by parts.
        viscosity = flow.mean(vorticity * flux) / (flow.mean(vorticity.square()) + TINY)
        return squared * flow.linear.to_modes(flux) + share * viscosity * curvature
