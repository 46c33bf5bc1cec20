"""The results of an evaluation, and their means and errors."""

import math
import statistics
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from closure.evaluation.correlation import contributions, correlation_time

# A forecast whose error exceeds the reference's size by this factor has diverged, even if it is still finite.
DIVERGENCE_FACTOR = 1e3
# The thesis's minima and maxima are over ten trajectories. Over more they would be further apart.
EXTREMES_OVER = 10


@dataclass(frozen=True)
class Scores:
    """Results for each (trajectory, window). Standard errors are over trajectories, since windows overlap."""

    squared_error: Tensor  # with a last axis for the step
    vpt: Tensor | None
    censored: Tensor
    diverged: Tensor
    fields: dict[str, Tensor] = field(default_factory=dict)  # each one's mean squared error, in its own units
    cosines: Tensor | None = None  # like `squared_error`, if a correlation time is measured
    spectra: dict[str, dict[str, Tensor]] = field(default_factory=dict)  # of the "model" and the "reference"
    task: dict[str, Any] = field(default_factory=dict)  # what was forecast, and how it was scored

    @property
    def rmse(self) -> float:
        """NaN if any forecast diverged: none is ever left out."""
        return self._rmse(self.squared_error.mean(2))["value"]

    def _rmse(self, squared_error: Tensor) -> dict[str, float]:
        mean_squares = squared_error.mean(1).masked_fill(self.diverged.any(1), math.inf)
        rmse = math.nan if self.diverged.any() else math.sqrt(mean_squares.mean())
        return {
            "value": rmse,
            "stderr": standard_error(mean_squares) / (2 * rmse) if rmse else 0.0,
            # Of an even count it is the mean of the middle two, and so not finite if half have diverged.
            "median": statistics.median(mean_squares.sqrt().tolist()),
        }

    def summary(self) -> dict[str, Any]:
        vpt = torch.full((1, 1), math.nan) if self.vpt is None else self.vpt
        timed = {} if self.cosines is None else {"correlation_time": correlation_time(*self._curves())}
        return timed | {
            "vpt": {
                "value": float(vpt.mean()),
                "stderr": standard_error(vpt.mean(1)),
                "min": float(vpt[:EXTREMES_OVER].min()),
                "max": float(vpt[:EXTREMES_OVER].max()),
            },
            "rmse": self._rmse(self.squared_error.mean(2)),
            "fields": {name: {"rmse": self._rmse(errors)} for name, errors in self.fields.items()},
            "diverged": int(self.diverged.sum()),
            "censored": int(self.censored.sum()),
            "forecasts": self.diverged.numel(),
        }

    def rmse_by_step(self) -> Tensor:
        return self.squared_error.mean((0, 1)).sqrt()

    def _curves(self) -> tuple[Tensor, float, float]:
        assert self.cosines is not None
        return self.cosines.mean(1), self.task["correlation"], self.task["dt"]

    def details(self) -> dict[str, Any]:
        """Means for each trajectory, which a paired comparison of two models needs, and curves for its figures."""

        def by_trajectory(squared_error: Tensor) -> list[float]:
            return squared_error.mean(1).masked_fill(self.diverged.any(1), math.nan).tolist()

        details = {
            "vpt": None if self.vpt is None else self.vpt.mean(1).tolist(),
            "mse": by_trajectory(self.squared_error.mean(2)),
            "rmse_by_step": self.rmse_by_step().tolist(),
            "fields": {name: by_trajectory(errors) for name, errors in self.fields.items()},
            "spectra": {name: {key: x.tolist() for key, x in pair.items()} for name, pair in self.spectra.items()},
            "task": self.task,
        }
        if self.cosines is not None:
            details["correlation_time"] = contributions(*self._curves()).tolist()
            details["correlation_by_step"] = self.cosines.mean((0, 1)).tolist()
        return details


def standard_error(values: Tensor) -> float:
    return float(values.std()) / math.sqrt(len(values)) if len(values) > 1 else math.nan


def mean_estimate(values: Tensor) -> dict[str, float]:
    return {"value": float(values.mean()), "stderr": standard_error(values)}
