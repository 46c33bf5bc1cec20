"""Using a trained model from Python."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from closure import resources
from closure.app.build import datasets, equations, models
from closure.app.config import stored
from closure.app.config.schema import SPLITS, Resolved
from closure.app.resolve.fingerprint import data_digest, warn_if_changed
from closure.app.run.exporting import export_run
from closure.app.run.folder import RunFolder
from closure.conditions import Conditions, from_arrays
from closure.data import Trajectories
from closure.data.forecasts import write_forecasts
from closure.data.precision import depends_on_time, is_late
from closure.errors import SetupError, require_choice, require_count
from closure.export import network_call
from closure.keys import Plain
from closure.models import ContinuousModel, Model
from closure.modules import example_weight, in_precision
from closure.rollout import rollout, warm_up
from closure.tensors import per_sample


class TrainedModel:
    """A run's `model` with its `settings`, `metrics`, `folder`, `grid` and snapshot interval `dt`.

    A reduced model forecasts coefficients, and its `basis` converts between those and fields. Other models have none.
    """

    def __init__(self, settings: Resolved, folder: RunFolder, weights: str | None = None) -> None:
        require_choice("weights", weights, None, "best", "last")
        self.model, self.grid, self.dt = models.model(settings), equations.state_grid(settings), settings.interval
        folder.load_weights(self.model, weights or settings.training.keep)
        self.settings, self.folder, self.metrics = settings.plain(), folder.path, folder.metrics() or None
        self.basis = settings.context.basis if settings.reduction.modes else None
        self._resolved, self._accelerator = settings, datasets.accelerator_for(settings)

    def forecast(self, past: Any, steps: int, time: Any = 0.0, conditions: Mapping[str, Any] | None = None) -> Tensor:
        """The `steps` snapshots after `past`, both laid out as (batch, time, channel, *space).

        `past` is a tensor or an array, of which the model reads the last `model.warmup` snapshots. `time` is
        that of its last snapshot, one number or one per sample. A time series among the `conditions` begins at
        the first snapshot of `past`. The result has the model's dtype and device.
        """
        require_count("steps", steps, 0)
        like, past = example_weight(self.model), _as_tensor(past)
        self._require_shape("past", past, ("batch", "time"))
        if not steps or not len(past):
            return like.new_empty(len(past), steps, *past.shape[2:])
        with (
            self._starting_from(past, steps, time, conditions) as (past, times, given),
            self._accelerator.active(steps, len(past), "forecast"),
        ):
            return rollout(self.model, past, steps, times, conditions=given).to(like.dtype)

    def term(self, u: Any, time: Any = 0.0, conditions: Mapping[str, Any] | None = None) -> Tensor:
        """The learned rate of change of the fields `u`, both in physical units and as (batch, channel, *space).

        A continuous model adds it to du/dt. A discrete one adds `dt` times it, once a snapshot. A model with memory
        needs the `past` of `forecast` in place of `u`, and the term is that of its last snapshot. `time` and
        `conditions` are as in `forecast`.
        """
        model, like, u = self.model, example_weight(self.model), _as_tensor(u)
        if self._resolved.model.kind == "direct":
            raise SetupError("A direct model has no term: its network gives the next snapshot itself. Use forecast.")
        has_past = model.warmup > 1 or u.ndim == 3 + self.grid.ndim
        remark = f" This model has memory, and reads the last {model.warmup} snapshots." * (model.warmup > 1)
        self._require_shape("u", u, ("batch", "time") if has_past else ("batch",), remark)
        if not len(u):
            return like.new_empty(0, model.observed, *self.grid.shape)
        with self._starting_from(u if has_past else u[:, None], 1, time, conditions) as (past, times, given):
            state = warm_up(model, past, times, given)
            t = per_sample(times.to(state.dtype), state)
            if isinstance(model, ContinuousModel):
                with given.at(times, state):
                    term = model.equation.learned(t, state)
            else:
                with given.at(times, state, self.dt):
                    term = network_call(model, lambda: model(t, state)).output
        return term[:, : model.observed].to(like.dtype)

    def _require_shape(self, name: str, fields: Tensor, leading: tuple[str, ...], remark: str = "") -> None:
        expected = (self.model.observed, *self.grid.shape)
        if fields.shape[len(leading) :] != expected:
            raise SetupError(
                f"{name} must have the shape ({', '.join(map(str, leading + expected))}), not {tuple(fields.shape)}."
                + remark
                + " This model forecasts coefficients, which basis.project(fields) gives." * bool(self.basis)
            )

    @contextmanager
    def _starting_from(
        self, past: Tensor, steps: int, time: Any, conditions: Mapping[str, Any] | None
    ) -> Iterator[tuple[Tensor, Tensor, Conditions]]:
        """The snapshots that the model reads, their last times and the conditions, in the precision that they need."""
        like = example_weight(self.model)
        times = torch.as_tensor(time, dtype=torch.float64, device=like.device)
        if times.shape not in ((), (1,), (len(past),)):
            raise SetupError(
                f"time must be one number or one for each of {len(past)} samples, not {tuple(times.shape)}."
            )
        times = times.expand(len(past))
        given = self._conditions(conditions or {}, times - (past.shape[1] - 1) * self.dt)
        past = past[:, -self.model.warmup :].to(like.device)
        dtype = torch.float64 if self._clock_needs_double(past, given, times + steps * self.dt, times) else like.dtype
        with torch.no_grad(), _in_precision(self.model, dtype, like.dtype):
            yield past.to(dtype), times, given.to(like.device, dtype)

    def _conditions(self, given: Mapping[str, Any], start: Tensor) -> Conditions:
        data = self._resolved.data
        if isinstance(given, Conditions):  # those of a dataset, which know their own times
            return given
        return from_arrays(given, data.condition_axes, start, data.dt, self.grid.shape)

    def _clock_needs_double(self, past: Tensor, given: Conditions, *times: Tensor) -> bool:
        if not is_late(torch.cat(times), self.dt):
            return False
        return depends_on_time(
            equations.equation(self._resolved), given, times[0][:1].cpu(), past[:1, -1].cpu().double()
        )

    def save_forecast(
        self, path: str | Path, past: Any, steps: int, time: Any = 0.0, conditions: Mapping[str, Any] | None = None
    ) -> Tensor:
        """`forecast`, also written to an HDF5 file with its times and cell centres."""
        future = self.forecast(past, steps, time, conditions)
        times = torch.as_tensor(time, dtype=torch.float64).expand(len(future))
        write_forecasts(Path(path).expanduser(), {"forecast": future}, self.grid, self.dt, times)
        return future

    def export(self, path: str | Path, part: str | None = None, batch: int | None = None) -> Plain:
        """Writes a .pt2, .pt, .onnx or .nc file that does not need this package, and gives its description.

        `part` is the whole "step" or the "closure" alone. By default it is the step for .pt2, and else the closure.
        """
        return export_run(self._resolved, self.model, Path(path).expanduser(), part, batch)

    def data(self, split: str = "test", full_grid: bool = False) -> Trajectories:
        """The run's "train", "validation" or "test" data on the coarse grid.

        That of a reduced model is its coefficients, unless `full_grid` asks for the fields.
        """
        require_choice("split", split, *SPLITS)
        settings = self._resolved
        # Today's code must not generate data under the name of another's.
        return (datasets.on_grid if full_grid else datasets.load)(
            settings.replacing({} if settings.data.path else {"data.digest": data_digest(settings)}), split
        )


def _as_tensor(fields: Any) -> Tensor:
    return fields if isinstance(fields, Tensor) else torch.from_numpy(np.array(fields, np.float64, order="C"))


@contextmanager
def _in_precision(model: Model, dtype: torch.dtype, own: torch.dtype) -> Iterator[None]:
    if dtype == own:
        yield
        return
    try:
        in_precision(model, dtype)
        yield
    finally:
        in_precision(model, own)


def load(
    run_dir: str | Path,
    weights: str | None = None,
    device: str = "cpu",
    accelerate: bool | str | None = None,
    trust_code: bool = False,
    code_dir: str | Path | None = None,
) -> TrainedModel:
    """The model of a run folder, with the weights that it was tested with unless `weights` is "best" or "last".

    Unless `accelerate` is given, it is the run's own setting. With `code_dir`, the user's modules come from that folder
    in place of the run's copy.
    """
    folder = RunFolder(run_dir)
    settings = stored.opened(folder.path, trust_code, code_dir)
    trained = TrainedModel(
        settings.replacing({} if accelerate is None else {"accelerate": accelerate}), folder, weights
    )
    warn_if_changed(settings, folder.path)
    trained.model.to(resources.device(device))
    return trained
