"""The one evaluation: RMSE, valid prediction time and correlation time of forecasts against their references."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from closure.data import Trajectories, block_average
from closure.equations import Equation
from closure.errors import SetupError, require_count, require_positive, require_range
from closure.evaluation import correlation
from closure.evaluation.scores import DIVERGENCE_FACTOR, Scores
from closure.evaluation.spectra import cross_spectrum, shell_label
from closure.grid import Grid
from closure.models import Model
from closure.rollout import rollout
from closure.tensors import Snapshots, flat_space
from closure.units import Units

PIECE_SIZE = 2**23  # numbers forecast at once


def valid_steps(squared_error: Tensor, squared_reference: Tensor, threshold: float) -> Tensor:
    """Thesis (5.4) on (forecast, step) mean squares: the step, from 1, at which the error reaches the threshold.

    A non-finite error counts as reaching it. A forecast that never does gets one more than its length.
    """
    below = squared_error < threshold**2 * squared_reference.mean(1, keepdim=True)
    return below.long().cumprod(1).sum(1) + 1


@dataclass(frozen=True)
class Evaluation:
    """Forecasts of `steps` snapshots after `context` given ones, from a window every `window_stride` snapshots.

    VPT is in units of `lyapunov_time`, and is left out without one. A censored forecast scores its length.
    Scores read the first `channels`, if given, averaged to `cells` along each axis, if given. With `units`, the
    size of the reference is taken about each field's shift, and several fields are each divided by their scale before
    they are pooled. `names` label the scores of single fields. With a `correlation`, the time at which the mean cosine
    falls below it is measured too. The `equation` says which fields that reads, and which spectra there are.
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
    correlation: float | None = None
    equation: Equation | None = None

    def __post_init__(self) -> None:
        require_count("steps", self.steps)
        require_count("context", self.context)
        require_positive("threshold", self.threshold)
        for name in ("window_stride", "channels", "cells"):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name))
        if self.lyapunov_time is not None:
            require_positive("lyapunov_time", self.lyapunov_time)
        if self.correlation is not None:
            require_range("correlation", self.correlation, 0, 1)

    @property
    def grid(self) -> Grid | None:
        return self.equation.grid if self.equation else None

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
        if self.cells and self.cells > min(u.shape[3:]):
            raise SetupError(
                f"Scores cannot use {self.cells} cells of a grid of {min(u.shape[3:])}. Lower evaluation.cells."
            )
        u = u[:, :, : self.channels]
        return block_average(u, (self.cells,) * (u.ndim - 3)) if self.cells else u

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

    def comparable(self, change: Snapshots) -> Snapshots:
        """The scored fields on the scales on which they are pooled, with no shift."""
        scored = self.scored(change)
        return (
            self.units.first(self.channels).of_changes().standard(scored, 2)
            if self.units and self.is_relative
            else scored
        )

    def displayed(self, u: Snapshots, pooled: bool = False) -> Snapshots:
        """What the equation shows of its state if that is not the state itself, and otherwise the scored fields."""
        states = u.flatten(0, 1)
        shown = self.equation.displayed(states) if self.equation else states
        if shown is not states:
            return self.scored(shown.unflatten(0, u.shape[:2]))
        return self.pooled(self.scored(u)) if pooled else self.scored(u)

    def displayed_name(self, index: int) -> str:
        names = self.equation.displayed_names if self.equation else ()
        return names[index] if index < len(names) else self.field_name(index)

    def transfers(self, u: Snapshots, rate: Snapshots) -> dict[str, Tensor]:
        """How fast a `rate` of change of `u` changes each quadratic quantity, as (batch, time, shell)."""
        own = self._own_products(u, rate)
        return own or {"energy": cross_spectrum(self.comparable(u), self.comparable(rate), self.grid)}

    def spectra(self, u: Snapshots, centred: bool = False) -> dict[str, Tensor]:
        """Each quadratic quantity, as (batch, time, shell). A `centred` energy is about each field's shift."""
        if not (twice := self._own_products(u, u)):
            fields = self.pooled(self.scored(u)) if centred else self.comparable(u)
            twice = {"energy": cross_spectrum(fields, fields, self.grid)}
        return {name: spectrum / 2 for name, spectrum in twice.items()}

    def _own_products(self, u: Snapshots, other: Snapshots) -> dict[str, Tensor]:
        own = self.equation.quadratics(u.flatten(0, 1)) if self.equation else {}
        return {name: cross_spectrum(x.reshape(u.shape), other, self.grid) for name, x in own.items()}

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
        pieces = [self._measured(*pair) for pair in self.forecasts(model, data)]
        found = {key: torch.cat([piece[key] for piece in pieces]).cpu() for key in pieces[0]}
        errors, sizes = found["error"], found["size"]
        found["diverged"] = ~(errors <= DIVERGENCE_FACTOR**2 * sizes.mean(1, keepdim=True)).all(1)
        found["valid"] = valid_steps(errors, sizes, self.threshold)
        found = {key: values.unflatten(0, (len(data), -1)) for key, values in found.items()}
        vpt, censored = None, torch.zeros_like(found["diverged"])
        if self.lyapunov_time is not None:
            vpt = found["valid"].clamp(max=self.steps).double() * data.dt / self.lyapunov_time
            censored = found["valid"] > self.steps
        fields = {self.field_name(index): x for index, x in enumerate(found["fields"].unbind(2))}
        spectra: dict[str, dict[str, Tensor]] = {}
        for key in (key for key in found if isinstance(key, tuple)):
            spectra.setdefault(key[0], {})[key[1]] = found[key].mean((0, 1))
        task = self._task(data, found["spread"].mean(1))
        return Scores(found["error"], vpt, censored, found["diverged"], fields, found.get("cosine"), spectra, task)

    def _measured(self, prediction: Snapshots, reference: Snapshots) -> dict[Any, Tensor]:
        """Each has the forecasts along its first axis. Spectra are of the last quarter of the steps."""
        both = {"model": prediction.double(), "reference": reference.double()}
        found: dict[Any, Tensor] = {}
        for side, u in both.items():
            late = u[:, -math.ceil(self.steps / 4) :]
            found |= {(name, side): spectrum.mean(1) for name, spectrum in self.spectra(late).items()}
        if self.correlation is not None:
            found["cosine"] = correlation.cosines(*(self.displayed(u, pooled=True) for u in both.values()))
        forecast, truth = map(self.scored, both.values())
        found["fields"] = flat_space(forecast - truth, 3).square().mean((1, 3))
        found["spread"] = flat_space(truth, 3).std((1, 3), correction=0).clamp(min=1e-300).log().mean(1)
        forecast, truth = self.pooled(forecast), self.pooled(truth)
        return found | {
            "error": (forecast - truth).square().flatten(2).mean(2),
            "size": truth.square().flatten(2).mean(2),
        }

    def _task(self, data: Trajectories, signature: Tensor) -> dict[str, Any]:
        """Two evaluations can be compared if these agree. The `signature` has a number for each trajectory."""
        starts = self.window_starts(data.head(1))[1] + self.context
        task = {name: getattr(self, name) for name in ("steps", "lyapunov_time", "correlation")}
        task |= {"threshold": self.lyapunov_time and self.threshold, "dt": data.dt, "starts": starts.tolist()}
        task |= {"shape": list(self.scored(data.snapshots[:1, :1]).shape[2:]), "signature": signature.tolist()}
        scale = self.units.first(self.channels).scale if self.units and self.is_relative else None
        return task | {"scale": scale, "shells": shell_label(self.grid) if self.grid else ""}
