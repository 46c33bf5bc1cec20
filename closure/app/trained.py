"""Using a trained model from Python."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from closure.acceleration import Accelerator
from closure.app import build, datasets, user_code
from closure.app.export import export
from closure.app.run_folder import RunFolder
from closure.app.settings import SPLITS, Settings
from closure.app.settle import settled_data
from closure.data import Trajectories
from closure.data.forecasts import write_forecasts
from closure.data.precision import is_late
from closure.equations.probes import reads_time
from closure.errors import SetupError, require_choice, require_count
from closure.models import Model
from closure.modules import example_weight, in_precision
from closure.rollout import rollout

logger = logging.getLogger(__name__)


class TrainedModel:
    """A run's `model` with its `settings`, `metrics`, `folder`, `grid` and snapshot interval `dt`."""

    def __init__(self, model: Model, settings: Settings, folder: RunFolder, accelerate: bool | str = "auto") -> None:
        self.model, self.settings, self.folder, self.metrics = model, settings, folder.path, folder.metrics()
        self.grid, self.dt = build.grid(settings["pde"]), model.dt
        self._accelerator = Accelerator(accelerate)

    def forecast(self, past: Any, steps: int, time: Any = 0.0) -> Tensor:
        """The `steps` snapshots after `past`, both laid out as (batch, time, channel, *space).

        `past` is a tensor or an array, of which the model reads the last `model.warmup` snapshots. `time` is
        that of its last snapshot, one number or one per sample. The result has the model's dtype and device.
        """
        require_count("steps", steps, 0)
        like = example_weight(self.model)
        past = past if isinstance(past, Tensor) else torch.from_numpy(np.array(past, np.float64, order="C"))
        expected = (self.model.observed, *self.grid.shape)
        if past.shape[2:] != expected:
            raise SetupError(
                f"past must have the shape (batch, time, {', '.join(map(str, expected))}), not {tuple(past.shape)}."
            )
        if not steps or not len(past):
            return like.new_empty(len(past), steps, *expected)
        times = torch.as_tensor(time, dtype=torch.float64, device=like.device).expand(len(past))
        past = past[:, -self.model.warmup :].to(like.device)
        dtype = torch.float64 if self._clock_needs_double(past, times + steps * self.dt, times) else like.dtype
        with (
            torch.no_grad(),
            _in_precision(self.model, dtype, like.dtype),
            self._accelerator.active(steps, len(past), "forecast"),
        ):
            return rollout(self.model, past.to(dtype), steps, times).to(like.dtype)

    def _clock_needs_double(self, past: Tensor, *times: Tensor) -> bool:
        if not is_late(torch.cat(times), self.dt):
            return False
        return reads_time(build.equation(self.settings["pde"]), times[0][:1].cpu(), past[:1, -1].cpu().double())

    def save_forecast(self, path: str | Path, past: Any, steps: int, time: Any = 0.0) -> Tensor:
        """`forecast`, also written to an HDF5 file with its times and cell centres."""
        future = self.forecast(past, steps, time)
        times = torch.as_tensor(time, dtype=torch.float64).expand(len(future))
        write_forecasts(Path(path).expanduser(), {"forecast": future}, self.grid, self.dt, times)
        return future

    def export(self, path: str | Path, part: str = "step", batch: int | None = None) -> None:
        """Saves the "step" or the "closure" alone for `torch.export.load`, which does not need this package."""
        export(self.settings, self.model.state_dict(), Path(path).expanduser(), part, batch)

    def data(self, split: str = "test") -> Trajectories:
        """The run's "train", "validation" or "test" data on the coarse grid."""
        require_choice("split", split, *SPLITS)
        settings = self.settings | {"accelerate": self._accelerator.mode}
        return datasets.load(settled_data(settings)[0], split)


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


def load_weights(model: Model, folder: RunFolder, which: str) -> None:
    require_choice("weights", which, "best", "last")
    if note := folder.unfinished_note():
        logger.warning("%s", note)
    try:
        model.load_state_dict(folder.load(which)["weights"])
    except RuntimeError:
        raise SetupError(
            f"The weights in {folder.path} belong to another network. Keep the run's model and network settings."
        ) from None


def load(
    run_dir: str | Path,
    weights: str | None = None,
    device: str = "cpu",
    accelerate: bool | str | None = None,
    trust_code: bool = False,
) -> TrainedModel:
    """The model of a run folder, with the weights that it was tested with unless `weights` is "best" or "last".

    Unless `accelerate` is given, it is the run's own setting.
    """
    folder = RunFolder(run_dir)
    settings = folder.settings(trust_code)
    user_code.make_importable(settings)
    model = build.model(settings)
    load_weights(model, folder, weights or settings["training"]["keep"])
    return TrainedModel(
        model.to(build.device(device)), settings, folder, settings["accelerate"] if accelerate is None else accelerate
    )
