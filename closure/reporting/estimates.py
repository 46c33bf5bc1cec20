"""Figures with their uncertainty: over seeds, against a published value, and in pairs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from closure.metrics import METRICS

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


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

    def rounded(self) -> str:
        """As in a paper: to two digits of the standard error, or else to three of the value."""
        if not math.isfinite(self.value):
            return "\N{EN DASH}"
        value, stderr = self.value, self.stderr if 1e-6 * abs(self.value) < self.stderr < math.inf else 0.0
        size = math.floor(math.log10(max(abs(value), stderr) or 1))
        power = 0 if -5 <= size <= 4 else size
        places = max(0, power + (1 - math.floor(math.log10(stderr)) if stderr else 2 - size))
        text = " ± ".join(f"{x / 10.0**power:.{places}f}" for x in [value, *[stderr] * bool(stderr)])
        text = f"({text})" if power and stderr else text
        text += f" \N{MULTIPLICATION SIGN} 10{str(power).translate(SUPERSCRIPTS)}" * bool(power)
        return text.replace("-", "\N{MINUS SIGN}")


def over_seeds(values: Sequence[float], stderrs: Sequence[float], trajectories: int) -> Estimate:
    """Seeds share the test trajectories, so that part of the error does not shrink with their number."""
    return _sum_of_means([values], float(np.mean(stderrs)), trajectories)


def _sum_of_means(sides: Sequence[Any], stderr: float, trajectories: int) -> Estimate:
    """Each side has a value for each of its seeds, and `stderr` is from the choice of trajectories.

    Each part of the error gets Student's factor for its own count, which covers at least 95% (Banerjee's interval).
    """
    value, varied = float(sum(np.mean(side) for side in sides)), [side for side in sides if len(side) > 1]
    if not math.isfinite(value):
        return Estimate(value)
    if not varied:
        return Estimate(value, stderr, factor=student_95(trajectories))
    spreads, counts = np.array([np.std(side, ddof=1) for side in varied]), [len(side) for side in varied]
    parts = np.array([np.nan_to_num(stderr), *spreads / np.sqrt(counts)])
    reach = parts * np.nan_to_num([student_95(count) for count in (trajectories, *counts)])
    stderr = math.hypot(*parts)
    return Estimate(value, stderr, math.hypot(*spreads), math.hypot(*reach) / stderr if stderr else 0.0)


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
    if metric != "rmse":
        return np.array(scores[metric], float)
    squares = np.array(scores["mse"], float)
    rmse = np.sqrt(squares.mean())
    return (rmse + squares / rmse) / 2 if rmse else squares


def standard_error(values: np.ndarray) -> float:
    return float(values.std(ddof=1)) / math.sqrt(len(values)) if len(values) > 1 else math.nan


def paired_difference(first: np.ndarray, second: np.ndarray) -> Estimate:
    """Of (seed, trajectory) values on the same trajectories. Seeds are paired too, if both have as many."""
    sides = [first - second] if len(first) == len(second) else [first, -second]
    stderr = standard_error(first.mean(0) - second.mean(0))
    return _sum_of_means([side.mean(1) for side in sides], stderr, first.shape[1])


def verdict(difference: Estimate, metric: str, margin: float | None) -> str:
    """On the claim that the first is better or, with a `margin`, that the two are within it of each other."""
    low, high = difference.interval
    if margin is not None:
        holds, fails = -margin < low and high < margin, low > margin or high < -margin
    else:
        holds, fails = (low > 0, high < 0) if METRICS[metric].sign > 0 else (high < 0, low > 0)
    return "supported" if holds else "contradicted" if fails else "undecided"
