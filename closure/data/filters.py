"""From the fine grid to the coarse one."""

from collections.abc import Sequence

from torch import Tensor

from closure.errors import SetupError


def block_average(u: Tensor, shape: Sequence[int]) -> Tensor:
    """Means over equal blocks of cells, so that the last axes of `u` get `shape`."""
    for axis, cells in enumerate(shape, -len(shape)):
        if u.shape[axis] % cells:
            raise SetupError(
                f"{u.shape[axis]} fine cells do not split into {cells} equal blocks. "
                "Make data.fine.cells a multiple of pde.cells."
            )
        u = u.unflatten(axis, (cells, -1)).mean(axis)
    return u
