"""The scores of a forecast by name, as `metrics.json` holds them."""

import math
from typing import Any, NamedTuple

from closure.keys import lookup


class Metric(NamedTuple):
    label: str
    sign: int  # 1 if higher is better


# A run is judged by the first that it measures.
METRICS = {"correlation_time": Metric("correlation time", 1), "vpt": Metric("VPT", 1), "rmse": Metric("RMSE", -1)}


def measured(scores: dict[str, Any]) -> list[str]:
    """The RMSE always is, though it has no value if a forecast diverged."""
    return [name for name in METRICS if name == "rmse" or math.isfinite(merit(name, scores))]


def merit(name: str, scores: dict[str, Any]) -> float:
    """The score on a scale where higher is better, and a missing one is the worst."""
    value = lookup(scores, f"{name}.value")
    return METRICS[name].sign * value if value is not None and math.isfinite(value) else -math.inf
