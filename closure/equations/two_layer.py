"""Two layers of a rotating ocean, as in the benchmark of Ross et al. (J. Adv. Model. Earth Syst. 15, 2023)."""

import math

import torch
from torch import Tensor

from closure.equations.flow import Flow
from closure.errors import require_positive, require_range
from closure.grid import Grid
from closure.linear import Linear
from closure.tensors import Constant, PerSample, State

FILTER_CUTOFF = 0.65  # as a share of the Nyquist wavenumber


class TwoLayerFlow(Flow):
    """The quasi-geostrophic equations, for the potential vorticity q of each layer. The defaults are in SI units.

    q_t + div((u + U e_x) q) + Q v = -drag * w in the lower layer, and 0 in the upper one. Here q = w + F (p' - p),
    where p is the layer's pressure, with laplacian(p) = w, and p' the other layer's. F is (1, `depth_ratio`) over
    `deformation_radius`^2 (1 + `depth_ratio`). The mean current U is `shear` above and 0 below, and Q = `beta` +
    F (U - U').

    Products are not dealiased. Instead, a mode with an angle per cell of 0.65 pi + a decays at `filter_rate` * a^4.
    """

    channels, names, parities, is_spectral = 2, ("upper", "lower"), ("pseudoscalar", "pseudoscalar"), True

    def __init__(
        self,
        grid: Grid,
        beta: float = 1.5e-11,
        drag: float = 5.787e-7,
        depth_ratio: float = 0.25,
        deformation_radius: float = 15e3,
        shear: float = 0.025,
        filter_rate: float = 23.6 / 3600,
    ) -> None:
        super().__init__(grid)
        for name, value in (("beta", beta), ("shear", shear)):
            require_range(name, value, -math.inf)
        for name, value in (("drag", drag), ("filter_rate", filter_rate)):
            require_range(name, value)
        for name, value in (("depth_ratio", depth_ratio), ("deformation_radius", deformation_radius)):
            require_positive(name, value)
        self.depths = (depth_ratio / (1 + depth_ratio), 1 / (1 + depth_ratio))
        stretching, current = _by_layer(*reversed(self.depths)) / deformation_radius**2, _by_layer(shear, 0.0)
        squared, (dx, _) = grid.wavenumbers_squared(), self.gradient.exact
        share = (squared > 0) / (squared + stretching.sum())
        self._own, self._other = self.symbols((squared + stretching.flip(0)) * share), self.symbols(stretching * share)
        angles = (grid.spacing[axis] * grid.wavenumbers(nyquist=True, axis=axis) for axis in grid.axes)
        excess = (torch.hypot(*angles) - FILTER_CUTOFF * math.pi).relu()
        self.linear = Linear(grid, -current * dx - filter_rate * excess**4)
        # The linear terms that couple the layers are slow, so they are stepped with the advection.
        mean_slope, drags = beta + stretching * (current - current.flip(0)), _by_layer(0.0, drag)
        self._of_vorticity = self.symbols(-mean_slope * self.velocity.exact[1] - drags)
        self._weights, self._current, self._drags = map(Constant, (2 * _by_layer(*self.depths), current, drags))
        self._mean_slope = Constant(mean_slope)

    def _vorticity(self, modes: Tensor) -> Tensor:
        """As (batch, layer, *modes), from the modes of q."""
        return self._own.like(modes) * modes + self._other.like(modes) * modes.flip(1)

    def _velocities(self, vorticity: Tensor) -> tuple[Tensor, Tensor]:
        along_x, along_y = self.velocity.like(vorticity)
        return self.linear.from_modes(along_x * vorticity), self.linear.from_modes(along_y * vorticity)

    def _advection(self, vorticity: Tensor, carried: Tensor) -> Tensor:
        """The modes of -div(u * carried)."""
        (u, v), (dx, dy) = self._velocities(vorticity), -self.gradient.like(vorticity)
        return (dx * self.linear.to_modes(u * carried)).addcmul(dy, self.linear.to_modes(v * carried))

    def explicit(self, t: PerSample, u: State) -> State:
        return self.linear.from_modes(self.explicit_modes(t, self.linear.to_modes(u)))

    def explicit_modes(self, t: PerSample, modes: Tensor) -> Tensor:
        vorticity = self._vorticity(modes)
        advection = self._advection(vorticity, self.linear.from_modes(modes))
        return advection.addcmul(self._of_vorticity.like(modes), vorticity)

    def vorticity_modes(self, u: State) -> Tensor:
        return self._vorticity(self.linear.to_modes(u)).flatten(0, 1)[:, None]

    def carried_modes(self, u: State) -> Tensor:
        return self.linear.to_modes(u.flatten(0, 1)[:, None])

    def from_vorticity(self, modes: Tensor) -> State:
        return self.linear.from_modes(modes).view(-1, self.channels, *self.grid.shape)

    def quadratics(self, u: State) -> dict[str, State]:
        stream = self.fields(self.stream_function, self._vorticity(self.linear.to_modes(u)))
        return {"energy": self._weights.like(u) * stream, "enstrophy": self._weights.like(u) * u}

    def climate_fields(self, u: State) -> dict[str, State]:
        modes = self._vorticity(self.linear.to_modes(u))
        along_x, along_y = self._velocities(modes)
        along_x = along_x + self._current.like(u)
        fields = {"q": u, "u": along_x, "v": along_y, "kinetic energy": (along_x.square() + along_y.square()) / 2}
        return self._of_each_layer(fields | {"enstrophy": self.linear.from_modes(modes).square() / 2})

    def climate_products(
        self, u: State, term: State, term_state: State, uncorrected: State
    ) -> dict[str, tuple[State, State]]:
        """The benchmark's eight. The last four are the parts of the energy's rate of change, but for the filter's."""
        modes, of_term = (self._vorticity(self.linear.to_modes(x)) for x in (u, term))
        vorticity, on_vorticity = map(self.linear.from_modes, (modes, of_term))
        halves = {"kinetic energy": self.fields(self.stream_function, modes) / 2, "enstrophy": u / 2}
        whole = self._of_each_layer({"kinetic energy": vorticity, "enstrophy": u})
        pairs = {name: (half, whole[name]) for name, half in self._of_each_layer(halves).items()}
        # The fluxes differ before and after a correction, so the budget needs both ends of the step, at half weight.
        # A cross spectrum is a mean over channels, of which these have three times as many.
        weights = ((u, 1.5), (uncorrected, 1.5), (term_state, 3.0))
        streams = torch.cat([weight * self.quadratics(x)["energy"] for x, weight in weights], 1)
        first = self._rates(u)
        last = first if uncorrected is u else self._rates(uncorrected)
        closed = dict(zip(first, (on_vorticity, term - on_vorticity, 0 * term, 0 * term), strict=True))
        return pairs | {name: (streams, torch.cat([first[name], last[name], closed[name]], 1)) for name in first}

    def _rates(self, u: State) -> dict[str, State]:
        """The parts of the right-hand side, but for the filter, by what they do to the energy."""
        modes = self._vorticity(self.linear.to_modes(u))
        vorticity = self.linear.from_modes(modes)
        carried = self._current.like(u) * self.fields(Constant(self.gradient.exact[0]), self.linear.to_modes(u))
        return {
            "flux of kinetic energy": self.linear.from_modes(self._advection(modes, vorticity)),
            "flux of potential energy": self.linear.from_modes(self._advection(modes, u - vorticity)),
            "generation": -carried - self._mean_slope.like(u) * self._velocities(modes)[1],
            "friction": -self._drags.like(u) * vorticity,
        }

    def _of_each_layer(self, fields: dict[str, State]) -> dict[str, State]:
        return {
            f"{name}, {layer}": part
            for name, field in fields.items()
            for layer, part in zip(self.names, field.split(1, 1), strict=True)
        }


def _by_layer(upper: float, lower: float) -> Tensor:
    return torch.tensor([upper, lower], dtype=torch.float64, device="cpu").view(2, 1, 1)
