"""The one evaluation: RMSE and valid prediction time of forecasts against reference trajectories."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from closure.data import Trajectories, block_average
from closure.errors import SetupError, require_count, require_positive
from closure.models import Model
from closure.rollout import rollout
from closure.tensors import Snapshots, flat_space
from closure.units import Units

# A forecast whose error exceeds the reference's size by this factor has diverged, even if it is still finite.
DIVERGENCE_FACTOR = 1e3
# The thesis's minima and maxima are over ten trajectories. Over more they would be further apart.
EXTREMES_OVER = 10
PIECE_SIZE = 2**23  # numbers forecast at once


def valid_steps(squared_error: Tensor, squared_reference: Tensor, threshold: float) -> Tensor:
    """Thesis (5.4) on (forecast, step) mean squares: the step, from 1, at which the error reaches the threshold.

    A non-finite error counts as reaching it. A forecast that never does gets one more than its length.
    """
    below = squared_error < threshold**2 * squared_reference.mean(1, keepdim=True)
    return below.long().cumprod(1).sum(1) + 1


@dataclass(frozen=True)
class Scores:
    """Results for each (trajectory, window). Standard errors are over trajectories, since windows overlap."""

    squared_error: Tensor  # with a last axis for the step
    vpt: Tensor | None
    censored: Tensor
    diverged: Tensor
    fields: dict[str, Tensor] = field(default_factory=dict)  # each one's mean squared error, in its own units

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
        return {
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

    def details(self) -> dict[str, list[float] | None]:
        """Means for each trajectory, which a paired comparison of two models needs, and the error's growth."""
        mean_squares = self.squared_error.mean((1, 2)).masked_fill(self.diverged.any(1), math.nan)
        vpt = None if self.vpt is None else self.vpt.mean(1).tolist()
        return {"vpt": vpt, "mse": mean_squares.tolist(), "rmse_by_step": self.rmse_by_step().tolist()}


def standard_error(values: Tensor) -> float:
    return float(values.std()) / math.sqrt(len(values)) if len(values) > 1 else math.nan


def mean_estimate(values: Tensor) -> dict[str, float]:
    return {"value": float(values.mean()), "stderr": standard_error(values)}


@dataclass(frozen=True)
class Evaluation:
    """Forecasts of `steps` snapshots after `context` given ones, from a window every `window_stride` snapshots.

    VPT is in units of `lyapunov_time`, and is left out without one. A censored forecast scores its length.
    Scores read the first `channels`, if given, averaged to `cells` along the last axis, if given. With `units`, the
    size of the reference is taken about each field's shift, and several fields are each divided by their scale before
    they are pooled. `names` label the scores of single fields.
    """

    steps: int
    context: int = 1
    window_stride: int | None = None
    lyapunov_time: float | None = None
    threshold: float = 0.4
    channels: int | None = None
    cells: int | None = None
    units: Units | None = None
    names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require_count("steps", self.steps)
        require_count("context", self.context)
        require_positive("threshold", self.threshold)
        for name in ("window_stride", "channels", "cells"):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name))
        if self.lyapunov_time is not None:
            require_positive("lyapunov_time", self.lyapunov_time)

    @property
    def window(self) -> int:
        return self.context + self.steps

    def window_starts(self, data: Trajectories) -> tuple[Tensor, Tensor]:
        return data.window_starts(self.window, self.window_stride or data.length)

    def field_name(self, index: int) -> str:
        return self.names[index] if index < len(self.names) else f"field_{index}"

    def scored(self, u: Snapshots) -> Snapshots:
        """The fields and cells that count, in their own units."""
        if self.cells and u.ndim == 3:
            raise SetupError("Scores over cells need an axis of space. Leave out evaluation.cells.")
        if self.cells and self.cells > u.shape[-1]:
            raise SetupError(
                f"Scores cannot use {self.cells} cells of a grid of {u.shape[-1]}. Lower evaluation.cells."
            )
        u = u[:, :, : self.channels]
        return block_average(u, (self.cells,)) if self.cells else u

    @property
    def is_relative(self) -> bool:
        """Whether pooled scores are in deviations of each field. Those of a single field keep its units."""
        return self.units is not None and len(self.units.first(self.channels).scale) > 1

    def pooled(self, scored: Snapshots) -> Snapshots:
        """Scored fields in the units in which they are pooled."""
        if not self.units:
            return scored
        units = self.units.first(self.channels)
        return (units if self.is_relative else replace(units, scale=[1.0])).of_states().standard(scored, 2)

    def forecasts(self, model: Model, data: Trajectories) -> Iterator[tuple[Snapshots, Snapshots]]:
        """(prediction, reference) for every window, a batch at a time."""
        if not math.isclose(model.dt, data.dt):
            raise SetupError(f"The model steps by {model.dt:g}, but the snapshots are {data.dt:g} apart.")
        data = data.without_derivatives()
        trajectories, starts = self.window_starts(data)
        batch_size = max(1, PIECE_SIZE // (self.window * data.snapshots[0, 0].numel()))
        for indices in zip(trajectories.split(batch_size), starts.split(batch_size), strict=True):
            batch = data.take(*indices, self.window)
            yield self.predict(model, batch), batch.snapshots[:, self.context :]

    @torch.no_grad()
    def predict(self, model: Model, windows: Trajectories) -> Snapshots:
        time = windows.start_times + (self.context - 1) * windows.dt
        return rollout(model, windows.snapshots[:, : self.context], self.steps, time, conditions=windows.conditions)

    def __call__(self, model: Model, data: Trajectories) -> Scores:
        pieces, by_field = [], []
        for forecast in self.forecasts(model, data):
            prediction, reference = (self.scored(u).double() for u in forecast)
            by_field.append(flat_space(prediction - reference, 3).square().mean((1, 3)))
            prediction, reference = self.pooled(prediction), self.pooled(reference)
            pieces.append(torch.stack([u.square().flatten(2).mean(2) for u in (prediction - reference, reference)]))
        errors, sizes = torch.cat(pieces, 1).cpu()
        fields = {self.field_name(i): x.reshape(len(data), -1) for i, x in enumerate(torch.cat(by_field).cpu().T)}
        diverged = ~(errors <= DIVERGENCE_FACTOR**2 * sizes.mean(1, keepdim=True)).all(1).view(len(data), -1)
        valid = valid_steps(errors, sizes, self.threshold).view(len(data), -1)
        errors = errors.view(len(data), -1, self.steps)
        if self.lyapunov_time is None:
            return Scores(errors, None, torch.zeros_like(diverged), diverged, fields)
        vpt = valid.clamp(max=self.steps).double() * data.dt / self.lyapunov_time
        return Scores(errors, vpt, valid > self.steps, diverged, fields)
