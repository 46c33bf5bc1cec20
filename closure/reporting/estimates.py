"""Figures with their uncertainty: over seeds, against a published value, and in pairs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


def student_95(count: int) -> float:
    """How many standard errors reach to the end of a 95% interval, for the mean of `count` values."""
    from scipy.special import stdtrit

    return float(stdtrit(count - 1, 0.975))


@dataclass(frozen=True)
class Estimate:
    """`stderr` covers the choice of test trajectories and, if there is a `spread` over seeds, of those too.

    The 95% interval reaches `factor` standard errors to each side.
    """

    value: float
    stderr: float = math.nan
    spread: float = math.nan
    factor: float = 1.96

    @property
    def interval(self) -> tuple[float, float]:
        return self.value - self.factor * self.stderr, self.value + self.factor * self.stderr

    def text(self, digits: int) -> str:
        if not math.isfinite(self.value):
            return "NaN"
        # A standard error is shown to at least one significant digit.
        places = max(digits, -math.floor(math.log10(self.stderr))) if 1e-6 < self.stderr < 1 else digits
        text = f"{self.value:.{places}f}" + (f" ± {self.stderr:.{places}f}" if self.stderr > 0 else "")
        return text + (f", sd {self.spread:.{places}f}" if self.spread > 0 else "")


def over_seeds(values: Sequence[float], stderrs: Sequence[float], trajectories: int) -> Estimate:
    """Seeds share the test trajectories, so that part of the error does not shrink with their number.

    Each part gets Student's factor for its own count, which covers at least 95% (Banerjee's interval).
    """
    stderr = float(np.mean(stderrs))
    if len(values) == 1:
        return Estimate(values[0], stderr, factor=student_95(trajectories))
    spread = float(np.std(values, ddof=1))
    parts = np.array([np.nan_to_num(stderr), spread / len(values) ** 0.5])
    reach = parts * np.nan_to_num([student_95(trajectories), student_95(len(values))])
    stderr = math.hypot(*parts)
    return Estimate(float(np.mean(values)), stderr, spread, math.hypot(*reach) / stderr if stderr else 0.0)


def judge(ours: float, published: float, allowance: float, better: str | None) -> str:
    """A published NaN is a model that diverged."""
    if math.isnan(ours):
        return "agrees" if math.isnan(published) else "diverged"
    if math.isnan(published):
        return "better"
    if abs(ours - published) <= allowance:
        return "agrees"
    if better is None:
        return "differs"
    return "better" if (ours > published) == (better == "higher") else "worse"


def per_trajectory(scores: dict[str, Any], metric: str) -> np.ndarray:
    """Values whose mean is the metric and whose spread gives its error. For the RMSE, by the delta method."""
    if metric == "vpt":
        return np.array(scores["vpt"], float)
    squares = np.array(scores["mse"], float)
    rmse = np.sqrt(squares.mean())
    return (rmse + squares / rmse) / 2 if rmse else squares


def paired_difference(first: np.ndarray, second: np.ndarray) -> Estimate:
    """Of (seed, trajectory) values on the same trajectories."""
    differences = first - second
    count = differences.shape[1]
    stderr = differences.mean(0).std(ddof=1) / math.sqrt(count) if count > 1 else math.nan
    return over_seeds(differences.mean(1).tolist(), [stderr], count)


def verdict(difference: Estimate, metric: str, margin: float | None) -> str:
    """On the claim that the first is better or, with a `margin`, that the two are within it of each other."""
    low, high = difference.interval
    if margin is not None:
        holds, fails = -margin < low and high < margin, low > margin or high < -margin
    else:
        holds, fails = (low > 0, high < 0) if metric == "vpt" else (high < 0, low > 0)
    return "supported" if holds else "contradicted" if fails else "undecided"
