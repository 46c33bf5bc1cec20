"""How the two ends of an axis of space meet. Lines are samples along it, as (line, point)."""

import numpy as np
from numpy.typing import NDArray

Lines = NDArray[np.float64]
CLEARLY = 10.0
# A kink at the ends can make the wrong reading some ten times smoother.
DECISIVELY = 100.0
ROUND_DIGITS = 3


def repeats_first_point(lines: Lines, epsilon: float) -> bool | None:
    """Whether the last point is the first again, or None if the values cannot tell. `epsilon` is their precision."""
    if lines.shape[1] < 5:
        return False
    rounding = 8 * epsilon * np.abs(lines).max()
    gap, step, mirrored = (np.abs(lines[:, a] - lines[:, b]).max() for a, b in ((0, -1), (0, 1), (1, -2)))
    if gap > max(rounding, 1e-3 * step):
        return False
    if mirrored > CLEARLY * max(gap, rounding):
        return True
    # A flat or mirror-symmetric field has equal ends either way. Only the true reading is smooth across them.
    kept, dropped = (max(_roughness(ring), rounding) for ring in (lines, lines[:, :-1]))
    return None if max(kept, dropped) < DECISIVELY * min(kept, dropped) else bool(dropped < kept)


def _roughness(lines: Lines) -> float:
    return np.abs(np.diff(np.concatenate([lines[:, -4:], lines[:, :4]], 1), 6)).max()


def repeats_by_period(with_last: float, without_last: float) -> bool | None:
    """Whether only the period that leaves out the last point is a round number, or None if both or neither are."""
    is_round = [float(f"{period:.{ROUND_DIGITS}g}") == period for period in (with_last, without_last)]
    return is_round[1] if is_round[0] != is_round[1] else None


def joins_up(lines: Lines) -> bool:
    """Whether the jump from the last point to the first is like those between other neighbours."""
    return bool(np.mean((lines[:, 0] - lines[:, -1]) ** 2) <= CLEARLY * np.mean(np.diff(lines) ** 2, 0).max())
