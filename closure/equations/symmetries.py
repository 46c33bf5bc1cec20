"""The mirror images and rotations that take an equation's solutions to solutions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import compress, product

from closure.equations.base import Equation
from closure.tensors import State

# A forcing with up to half as many waves in the domain is mirrored onto itself by one of so many shifts.
SHIFTS_TRIED = 16


@dataclass(frozen=True)
class Symmetry:
    """Mirrors across some `axes`, may then exchange x and y, and moves by `shift` cells along `shifted_axis`."""

    equation: Equation
    axes: tuple[int, ...]
    transposes: bool = False
    shift: int = 0
    shifted_axis: int = -1

    def __call__(self, u: State) -> State:
        for axis in self.axes:
            u = self.equation.mirrored(u, axis)
        u = self.equation.transposed(u) if self.transposes else u
        return u.roll(self.shift, self.shifted_axis) if self.shift else u


def find_symmetries(equation: Equation, holds: Callable[[Symmetry], bool]) -> tuple[Symmetry, ...]:
    """Of each mirror image and rotation of the grid, the first form that `holds`."""
    grid = equation.grid
    is_square = grid.ndim == 2 and len({*grid.shape}) == len({*grid.domain_extent}) == 1

    def forms(axes: tuple[int, ...], transposes: bool) -> Iterator[Symmetry]:
        yield Symmetry(equation, axes, transposes)
        for axis in grid.axes if grid.ndim > 1 else ():
            shifts = (n for n in range(1, grid.shape[axis]) if n * SHIFTS_TRIED % grid.shape[axis] == 0)
            yield from (Symmetry(equation, axes, transposes, shift, axis) for shift in shifts)

    choices = product([False, True][: 1 + is_square], product([False, True], repeat=grid.ndim))
    found = (
        next(filter(holds, forms(tuple(compress(grid.axes, flips)), transposes)), None)
        for transposes, flips in choices
        if transposes or any(flips)
    )
    return tuple(filter(None, found))
