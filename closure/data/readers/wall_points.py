"""Between walls, a file's first and last points lie on them or are the centres of the cells beside them."""

import math

import torch
from torch import Tensor

from closure.data.readers.coordinates import MISPLACEMENT, Spacing
from closure.data.readers.ends import ROUND_DIGITS, digits
from closure.errors import SetupError
from closure.tensors import weighted_sum


def lie_on_walls(sample: Tensor, epsilon: float, spacing: Spacing | None) -> bool:
    """`sample` is (snapshot, field, point), and has the precision `epsilon`."""
    points = sample.shape[-1]
    spread = sample.amax(0) - sample.amin(0)
    rounding = 8 * epsilon * sample.abs().amax((0, 2))[:, None]
    # Only on a Dirichlet wall does a field stand still beside a point at which it moves.
    if ((spread[:, [0, -1]] <= rounding) & (spread[:, [1, -2]] > 100 * rounding)).any():
        return True
    if spacing:
        least = (spacing.starts[0] + min(0, (points - 1) * spacing.step)) / abs(spacing.step)
        if math.isclose(least, 0.5, abs_tol=MISPLACEMENT):
            return False
        as_nodes, as_centres, as_inner_nodes = (digits(spacing.length(points + more)) for more in (-1, 0, 1))
        begins_at_0 = abs(least) < MISPLACEMENT
        if as_nodes <= min(ROUND_DIGITS, as_centres - 1, as_inner_nodes - 1) or (
            begins_at_0 and as_nodes <= as_centres
        ):
            return True
        if as_centres <= min(ROUND_DIGITS, as_nodes - 1, as_inner_nodes - 1) and not begins_at_0:
            return False
    raise SetupError(
        "Nothing in the file tells where the walls are. Set data.endpoint=true if the first and last points lie on "
        "them, or data.endpoint=false if the points are the centres of cells. If the walls are a whole step beyond "
        "the points, add their values to the file."
    )


def at_centres(u: Tensor) -> Tensor:
    """Halfway between the points of the last axis, from the cubic through the nearest four."""
    inner = weighted_sum((-1, 9, 9, -1), (u[..., shift : u.shape[-1] - 3 + shift] for shift in range(4)))
    first, last = (weighted_sum((5, 15, -5, 1), end.split(1, -1)) for end in (u[..., :4], u[..., -4:].flip(-1)))
    return torch.cat([first, inner, last], -1) / 16
