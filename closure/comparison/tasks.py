"""Whether two entries of scores.json can be compared, and their values on a common scale."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from closure.metrics import METRICS
from closure.reporting.estimates import Estimate, over_seeds, per_trajectory, standard_error

Details = dict[str, Any]
# In a trajectory's signature, which is a logarithm. It allows for the rounding of float32.
AGREEMENT = 1e-4
SETTINGS = {
    "dt": "the snapshot interval",
    "steps": "evaluation.steps",
    "starts": "where the forecasts start (evaluation.context and evaluation.window_stride)",
    "shape": "the fields or cells that are scored",
    "lyapunov_time": "evaluation.lyapunov_time",
    "threshold": "evaluation.threshold",
    "correlation": "evaluation.correlation",
}


def unlike(first: Details, second: Details) -> str:
    """What differs between what the two forecast and how they were scored. Empty if nothing does."""
    ours, theirs = first["task"], second["task"]
    if name := next((name for key, name in SETTINGS.items() if ours[key] != theirs[key]), None):
        return name
    if bool(ours["scale"]) != bool(theirs["scale"]):
        return "whether fields are pooled in standard units"
    a, b = (np.array(task["signature"], float) for task in (ours, theirs))
    return "" if a.shape == b.shape and np.allclose(a, b, 0, AGREEMENT) else "the trajectories"


def metrics_of(details: Details) -> list[str]:
    return [name for name in METRICS if name == "rmse" or details.get(name)]


def by_seed(seeds: Sequence[Details], metric: str, like: Details) -> np.ndarray:
    """(seed, trajectory) values. Several fields are pooled by the scales of `like`, as each run measured its own."""

    def pooled(details: Details) -> Details:
        if not (scale := like.get("task", {}).get("scale")):
            return details
        return details | {"mse": (np.array([*details["fields"].values()], float).T / np.square(scale)).mean(1)}

    return np.stack([per_trajectory(pooled(details), metric) for details in seeds])


def mean_over(values: np.ndarray) -> Estimate:
    return over_seeds(values.mean(1).tolist(), [standard_error(row) for row in values], values.shape[1])


class Ranking(NamedTuple):
    """The validation scores of the models that have one, the best first. If there are none, `obstacle` says why."""

    metric: str
    scores: dict[Any, Estimate]
    obstacle: str = ""


def ranking[Key: Hashable](models: Mapping[Key, Sequence[Details | None]]) -> Ranking:
    """Each model has the validation details of each of its seeds. One that lacks any is left out."""
    whole = {key: [x for x in seeds if x] for key, seeds in models.items() if all(seeds)}
    if not whole:
        return Ranking("rmse", {}, "no run has validation scores")
    first, *others = (details for seeds in whole.values() for details in seeds)
    if cause := next(filter(None, (unlike(first, other) for other in others)), None):
        return Ranking("rmse", {}, f"their validation forecasts differ in {cause}")
    metric = metrics_of(first)[0]
    scores = {key: mean_over(by_seed(seeds, metric, first)) for key, seeds in whole.items()}

    def place(key: Key) -> tuple[float, float]:
        """Forecasts that all stay valid to their end tie, and then the error decides."""
        rmse = by_seed(whole[key], "rmse", first).mean()
        cost = -METRICS[metric].sign * scores[key].value
        return tuple(x if math.isfinite(x) else math.inf for x in (cost, rmse))  # type: ignore[return-value]

    return Ranking(metric, {key: scores[key] for key in sorted(scores, key=place)})
