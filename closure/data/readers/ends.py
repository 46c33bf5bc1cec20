"""How many points at the end of a periodic axis repeat its start. Lines are samples along it, as (line, point).

One repeated point is an end point. More are ghost cells, which are shared between the two ends.
"""

import math

import numpy as np
from numpy.typing import NDArray

from closure.data.readers.coordinates import Spacing

Lines = NDArray[np.float64]
CLEARLY = 10.0
# A kink at the ends can make the wrong reading some ten times smoother.
DECISIVELY = 100.0
ROUND_DIGITS = 3
MOST_REPEATED = 17
FEWEST_NOISY_LINES = 8


def repeated_points(lines: Lines, epsilon: float, spacing: Spacing | None) -> int | None:
    """None if neither the values, whose precision is `epsilon`, nor the coordinates can tell."""
    points = lines.shape[1]
    if points < 5:
        return 0
    rounding = 8 * epsilon * np.abs(lines).max()
    tolerance = max(rounding, 1e-3 * np.abs(lines[:, 0] - lines[:, 1]).max())
    equal = [count for count in _possible_counts(lines) if np.abs(_mismatch(lines, count)).max() <= tolerance]
    if not equal:
        return _repeated_under_noise(lines, spacing)
    if equal[0] > 1 and equal[0] + 1 not in equal:
        return equal[0]
    # A flat or mirror-symmetric field has equal ends in several readings. Only the true one is smooth across them.
    roughness = {count: max(np.abs(_across_ends(lines, count, 6)).max(), rounding) for count in (0, *equal)}
    best, second, *_ = sorted(roughness, key=roughness.__getitem__)
    if best > 1 and CLEARLY * roughness[best] < roughness[second]:
        return best
    if spacing and (ghosts := _ghosts_before_zero(spacing, points, equal)):
        return ghosts
    if equal[0] > 1:
        return 0 if best == 0 else None
    gap, mirrored = np.abs(_mismatch(lines, 1)).max(), np.abs(lines[:, 1] - lines[:, -2]).max()
    steps = np.abs(np.diff(lines)[:, [0, -1]]).max(0)
    # The steps guard both tests against a front that stands beside flat ends.
    if mirrored > CLEARLY * max(gap, rounding) and DECISIVELY * steps.min() >= steps.max():
        return 1
    smoother, rougher = sorted([roughness[0], roughness[1]])
    if rougher >= DECISIVELY * smoother and smoother < steps.max():
        return int(roughness[1] < roughness[0])
    is_round = [count for count in (0, 1) if spacing and _is_round(spacing.length(points - count))]
    return is_round[0] if len(is_round) == 1 else None


def rms(values: NDArray[np.float64]) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _mismatch(lines: Lines, count: int) -> Lines:
    return lines[:, -count:] - lines[:, :count]


def _possible_counts(lines: Lines) -> list[int]:
    """A field whose own period is a count ends as it starts with nothing repeated, so that count is left out."""
    step, counts = rms(np.diff(lines)), range(2, min(MOST_REPEATED, lines.shape[1] // 3) + 1)
    return [1, *(count for count in counts if rms(lines[:, count:] - lines[:, :-count]) > step / 2)]


def _across_ends(lines: Lines, count: int, order: int) -> Lines:
    """The differences of that order which span the ends, once `count` points are dropped."""
    ring, reach = lines[:, count // 2 :][:, : lines.shape[1] - count], order // 2 + 1
    return np.diff(np.concatenate([ring[:, -reach:], ring[:, :reach]], 1), order)


def _repeated_under_noise(lines: Lines, spacing: Spacing | None) -> int | None:
    """Repeats that are not exact show as ends much closer than neighbours are, and a break in a smooth field."""
    lines = np.unique(lines, axis=0)
    step = min(rms(lines[:, 1] - lines[:, 0]), rms(lines[:, -1] - lines[:, -2]))
    counts, is_enough = _possible_counts(lines), len(lines) >= FEWEST_NOISY_LINES
    if lines.shape[1] < 12:
        return 0
    if rms(np.diff(lines)) > 0.7 * lines.std(1).mean():  # neighbours are unrelated, so only a repeat is close
        return next((n for n in counts if is_enough and CLEARLY * rms(_mismatch(lines, n)) < step), 0)
    for count in counts:
        if rms(_mismatch(lines, count)) < step / 2:
            kept, dropped = (rms(_across_ends(lines, n, 4)) for n in (0, count))
            if kept > (2 if is_enough else CLEARLY) * dropped:
                return count
    # Noise as large as a step hides a repeat. The coordinates can then still warn of one.
    noise = rms(np.diff(np.concatenate([lines[:, :8], lines[:, -8:]]), 4)) / math.sqrt(math.comb(8, 4))
    hidden = [n for n in counts if noise > step / 8 and rms(_mismatch(lines, n)) < 2.5 * noise]
    if not (spacing and hidden):
        return 0
    with_last, without_last = (digits(spacing.length(lines.shape[1] - count)) for count in (0, 1))
    is_suspect = 1 in hidden and without_last < with_last
    return None if is_suspect or _ghosts_before_zero(spacing, lines.shape[1], hidden) else 0


def _ghosts_before_zero(spacing: Spacing, points: int, counts: list[int]) -> int | None:
    """Where the field is flat at the ends: the count that leaves a round period and a grid which begins at 0."""
    least = (spacing.starts[0] + min(0, (points - 1) * spacing.step)) / abs(spacing.step)
    ghosts = math.ceil(-least - 0.01)
    fitting = [n for n in counts if ghosts and n // 2 == ghosts and _is_round(spacing.length(points - n))]
    return min(fitting, key=lambda n: digits(spacing.length(points - n)), default=None)


def _is_round(period: float) -> bool:
    return digits(period) <= ROUND_DIGITS


def digits(period: float) -> int:
    """Its significant digits, counted up to one more than a round number has. A multiple of pi has one."""
    if math.isclose(period, round(period / math.pi) * math.pi, rel_tol=1e-6):
        return 1
    return next((n for n in range(1, ROUND_DIGITS + 1) if float(f"{period:.{n}g}") == period), ROUND_DIGITS + 1)
