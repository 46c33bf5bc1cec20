"""The grid between two walls, and the wider one on which an equation need not know of them."""

import torch
from torch import Tensor

from closure.errors import SetupError
from closure.grid import Grid
from closure.tensors import Constant, PerSample, State
from closure.walls.ends import LEFT, RIGHT, ByEnd, Walls

FEWEST_CELLS = 8


class WalledGrid(Grid):
    """Equal cells along one axis, with a wall on the first face and on the last.

    `with_ghosts` continues a state beyond the walls. `pad` is for networks: their channels have no wall values, so it
    mirrors them, which means the same in any units.
    """

    def __init__(
        self,
        cells: int,
        domain_extent: float,
        origin: float = 0.0,
        boundary: ByEnd[str] = "dirichlet",
        wall_values: ByEnd[float | str] = 0.0,
    ) -> None:
        super().__init__(cells, domain_extent, origin)
        if self.ndim != 1 or self.shape[0] < FEWEST_CELLS:
            raise SetupError(f"cells must be one number of at least {FEWEST_CELLS} between walls, not {cells}.")
        self.walls = walls = Walls(boundary, wall_values)
        # A mirror image in a Dirichlet wall changes sign. With unlike ends, it takes four images to repeat.
        self.signs = [Constant(1 - 2 * end.double()) for end in walls.is_dirichlet]
        self.images = 2 if walls.kinds[LEFT] == walls.kinds[RIGHT] else 4
        # What a wall value of 1 adds to each ghost cell, from the wall outwards.
        gaps = (2 * torch.arange(self.shape[0], dtype=torch.float64, device="cpu") + 1) * self.spacing[0]
        self._offsets = [
            Constant(torch.where(end, 2.0, outwards * gaps))
            for end, outwards in zip(walls.is_dirichlet, (-1, 1), strict=True)
        ]
        self._lifts = Constant(self.lifts()[0])

    def __repr__(self) -> str:
        return f"{super().__repr__()} between {self.walls}"

    def wavenumbers(self, nyquist: bool = False, axis: int | None = None) -> Tensor:
        raise SetupError("Fourier modes need a periodic domain. Between walls, use grid.pad, or network=auto.")

    def pad(self, u: Tensor, before: int, after: int, axis: int | None = None) -> Tensor:
        cells = u.shape[axis := self.axis(axis)]
        if max(before, after) > cells:
            ring = super().pad(torch.cat([u, u.flip(axis)], axis), before, after, axis)
            return ring.narrow(axis, 0, before + cells + after)
        left, right = u.narrow(axis, 0, before), u.narrow(axis, cells - after, after)
        return torch.cat([left.flip(axis), u, right.flip(axis)], axis)

    def with_ghosts(self, t: PerSample, u: State, ghosts: int) -> State:
        """The fields, with so many ghost cells at each end that give them their wall values to second order."""
        if not ghosts:
            return u
        outwards = []
        for end, inwards in ((LEFT, u[..., :ghosts]), (RIGHT, u[..., -ghosts:].flip(-1))):
            image = self.signs[end].like(u) * inwards
            if any(self.walls.values[end]):
                image = image + self.walls.value(end, t) * self._offsets[end].like(u)[:, :ghosts]
            outwards.append(image)
        return torch.cat([outwards[LEFT].flip(-1), u, outwards[RIGHT]], -1)

    def period(self, u: Tensor) -> Tensor:
        """Fields whose wall values are 0, and then their mirror images until they repeat.

        The Fourier modes of that are the sines and cosines that meet the walls.
        """
        return unfolded(u, self.signs, self.images)

    def lift(self, t: PerSample) -> Tensor:
        """A polynomial that has the wall values. It broadcasts against (batch, field, cell)."""
        left, right = self._lifts.like(t)
        return self.walls.value(LEFT, t) * left + self.walls.value(RIGHT, t) * right

    def lifts(self) -> tuple[Tensor, Tensor]:
        """The polynomials that have the wall value 1 at one end and 0 at the other, and their second derivatives.

        Both broadcast to (end, field, cell). A polynomial is straight unless both ends are Neumann.
        """
        length, x = self.domain_extent[0], self.centres() - self.origin[0]
        by_kinds = {
            ("dirichlet", "dirichlet"): (1 - x / length, x / length),
            ("dirichlet", "neumann"): (torch.ones_like(x), x),
            ("neumann", "dirichlet"): (x - length, torch.ones_like(x)),
            ("neumann", "neumann"): (length / 6 - (x - length) ** 2 / (2 * length), x**2 / (2 * length) - length / 6),
        }
        values = torch.stack([torch.stack(by_kinds[kinds]) for kinds in zip(*self.walls.kinds, strict=True)], 1)
        return values, ~self.walls.is_dirichlet.any(0) * x.new_tensor([-1, 1]).view(2, 1, 1) / length


def extrapolated(field: Tensor, ghosts: int) -> Tensor:
    """With ghost cells that continue it to second order, for a given field that has no wall values."""
    left, right = (
        3 * inwards[..., :1] - inwards[..., 1:2] - inwards[..., :ghosts] for inwards in (field, field.flip(-1))
    )
    return torch.cat([left.flip(-1), field, right], -1)


def unfolded(u: Tensor, signs: list[Constant], images: int) -> Tensor:
    two = torch.cat([u, signs[RIGHT].like(u) * u.flip(-1)], -1)
    return two if images == 2 else torch.cat([two, signs[LEFT].like(u) * two.flip(-1)], -1)


class ExtendedGrid(Grid):
    """The cells of `grid`, with more `before` and `after` them. Positions, origin and extent stay those of `grid`.

    It is periodic, so whatever a stencil wraps round lands in the added cells.
    """

    def __init__(self, grid: Grid, before: int, after: int) -> None:
        super().__init__(grid.shape, grid.domain_extent, grid.origin)
        self.shape, self.before = (before + grid.shape[0] + after,), before

    def centres(self, axis: int | None = None) -> Tensor:
        numbers = torch.arange(self.shape[0], dtype=torch.float64) - self.before
        return self.origin[0] + (numbers + 0.5) * self.spacing[0]

    def wavenumbers(self, nyquist: bool = False, axis: int | None = None) -> Tensor:
        return Grid(self.shape, self.shape[0] * self.spacing[0]).wavenumbers(nyquist, axis)
