"""Using a trained model from Python."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from closure.acceleration import Accelerator
from closure.app import build
from closure.app.run_folder import RunFolder
from closure.app.settings import Settings
from closure.errors import SetupError, require_choice, require_count
from closure.models import Model
from closure.rollout import rollout


class TrainedModel:
    """A run's `model` with its `settings`, `grid` and snapshot interval `dt`."""

    def __init__(self, model: Model, settings: Settings, accelerate: bool | str = "auto") -> None:
        self.model, self.settings = model, settings
        self.grid, self.dt = build.grid(settings["pde"]), model.dt
        self._accelerator = Accelerator(accelerate)

    def forecast(self, past: Any, steps: int, time: Any = 0.0) -> Tensor:
        """The `steps` snapshots after `past`, both laid out as (batch, time, channel, *space).

        `past` is a tensor or an array, of which the model reads the last `model.warmup` snapshots. `time` is
        that of its last snapshot, one number or one per sample. The result has the model's dtype and device.
        """
        require_count("steps", steps, 0)
        like = next(self.model.parameters())
        past = past if isinstance(past, Tensor) else torch.from_numpy(np.array(past, np.float64, order="C"))
        expected = (self.model.observed, *self.grid.shape)
        if past.shape[2:] != expected:
            raise SetupError(
                f"past must have the shape (batch, time, {', '.join(map(str, expected))}), not {tuple(past.shape)}."
            )
        if not steps or not len(past):
            return like.new_empty(len(past), steps, *expected)
        times = torch.as_tensor(time, dtype=torch.float64, device=like.device).expand(len(past))
        with torch.no_grad(), self._accelerator.active(steps, len(past)):
            return rollout(self.model, past[:, -self.model.warmup :].to(like), steps, times)


def load_weights(model: Model, folder: RunFolder, which: str) -> None:
    require_choice("weights", which, "best", "last")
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
    accelerate: bool | str = "auto",
    trust_code: bool = False,
) -> TrainedModel:
    """The model of a run folder, with the weights that it was tested with unless `weights` is "best" or "last"."""
    folder = RunFolder(run_dir)
    settings = folder.settings(trust_code)
    model = build.model(settings)
    load_weights(model, folder, weights or settings["training"]["keep"])
    return TrainedModel(model.to(build.device(device)), settings, accelerate)
