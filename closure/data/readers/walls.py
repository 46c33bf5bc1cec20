"""Signs that an axis of space ends at walls. Lines are samples of one field along it, as (line, point)."""

import numpy as np

from closure.data.readers.ends import CLEARLY, Lines, rms

NEAR = 4  # points at each end
# A shock or a kink can pass the ends of a periodic domain, but it is not there in this share of the samples.
PERSISTENT = 1 / 3
# How many spacings beyond the outermost point a wall can be: it is a ghost cell, a node, a centre or an inner node.
WALL_POSITIONS = (-0.5, 0.0, 0.5, 1.0)


def jumps(lines: Lines) -> bool:
    """Whether the step from the last point to the first is unlike those between other neighbours."""
    seam, steps = np.abs(lines[:, 0] - lines[:, -1]), np.abs(np.diff(lines))
    if np.mean(seam**2) > CLEARLY * np.mean(steps**2, 0).max():
        return True
    # A front inside the domain is as steep as the jump, so the steps near the ends are asked too.
    nearby = np.maximum(steps[:, :NEAR].max(1, initial=0), steps[:, -NEAR:].max(1, initial=0))
    return bool(np.mean((seam > CLEARLY * nearby) & (seam > 0.01 * np.ptp(lines))) > PERSISTENT)


def is_held(lines: Lines, repeats: bool) -> bool:
    """Whether the field keeps one value at the ends, where it has a kink, as between Dirichlet walls."""
    if lines.shape[1] < 4 * NEAR or _is_odd(lines[:, :-1] if repeats else lines):
        return False
    ends = lines[:, :NEAR], lines[:, : -NEAR - 1 : -1]
    inward = [end[:, 1] - end[:, 0] for end in ends]
    kink = np.abs(inward[0] + inward[1])
    curvature = np.minimum(*(np.abs(np.diff(end, 2)).max(1) for end in ends))
    is_kinked = (kink > 5 * curvature) & (kink > 0.05 * np.ptp(lines) / lines.shape[1])
    return bool(is_kinked.mean() > PERSISTENT) and any(
        (end[:, 0] - position * slope).std() < 0.05 * rms(slope)
        for end, slope in zip(ends, inward, strict=True)
        for position in WALL_POSITIONS
    )


def _is_odd(ring: Lines) -> bool:
    """Whether the field is point-symmetric at the ends, as round a standing shock. That is periodic as it is."""
    across = np.concatenate([ring[:, -NEAR - 1 :], ring[:, : NEAR + 1]], 1)
    windows = across, across[:, 1:], across[:, :-1]  # centred between the ends, or on either
    return any((x + x[:, ::-1]).std(1).mean() < 0.05 * x.std(1).mean() for x in windows)
