"""Dividing a file into training, validation and test data."""

import math
from collections.abc import Sequence

from closure.errors import SetupError, require_count, require_positive

FEWEST_TO_HOLD_OUT = 5  # with fewer trajectories, each is split in time
GAP_SHARE, SHORTEST_GAP, SHORTEST_PART = 0.02, 2, 2


def split(
    trajectories: range, times: range, shares: Sequence[float], gap: int | None = None
) -> list[tuple[range, range]]:
    """The trajectories and times of each part, in the file's order. `gap` snapshots separate parts in time."""
    if not isinstance(shares, list | tuple) or len(shares) != 3:
        raise SetupError(f"data.split must list the shares of training, validation and test data, not {shares!r}.")
    for share in shares:
        require_positive("Each entry of data.split", share)
    if len(trajectories) >= FEWEST_TO_HOLD_OUT:
        return [(part, times) for part in _parts(trajectories, shares, 0, 1, "trajectories")]
    gap = max(SHORTEST_GAP, math.ceil(GAP_SHARE * len(times))) if gap is None else gap
    require_count("data.gap", gap, 0)
    return [(trajectories, part) for part in _parts(times, shares, gap, SHORTEST_PART, "snapshots")]


def _parts(whole: range, shares: Sequence[float], gap: int, fewest: int, what: str) -> list[range]:
    usable = len(whole) - 2 * gap
    validation, test = (max(fewest, round(usable * share / sum(shares))) for share in shares[1:])
    train = usable - validation - test
    if train < fewest:
        raise SetupError(
            f"{len(whole)} {what} are too few to split into training, validation and test data. "
            "Use more data, or change data.split or data.gap."
        )
    return [whole[:train], whole[train + gap : train + gap + validation], whole[-test:]]
