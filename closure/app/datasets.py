"""The training, validation and test data of a config."""

import math
from functools import partial
from pathlib import Path

from torch import Tensor

from closure.acceleration import Accelerator
from closure.app import build
from closure.app.progress import progress_bar
from closure.app.settings import Settings, instantiate
from closure.data import Simulation, Trajectories, block_average, cached
from closure.data.cache import cache_path
from closure.errors import SetupError, require_count
from closure.models import ContinuousModel

SPLITS = ("train", "validation", "test")
GENERATION_KEYS = ("fine", "solver", "initial_condition", "dtype", "dt", "spin_up", "seed")


def length(settings: Settings, split: str) -> int:
    """The number of snapshots that a trajectory of this split has for the model."""
    for key in ("trajectories", "snapshots"):
        require_count(f"data.{split}.{key}", settings["data"][split][key])
    return math.ceil(settings["data"][split]["snapshots"] / settings["data"]["stride"])


def seed(settings: Settings, split: str) -> tuple[int, int]:
    return settings["data"]["seed"], SPLITS.index(split)


def _observe(channels: int, shape: tuple[int, ...], u: Tensor) -> Tensor:
    return block_average(u[:, :channels], shape)


def simulation(settings: Settings) -> Simulation:
    data, coarse = settings["data"], build.equation(settings["pde"])
    require_count("data.spin_up", data["spin_up"], 0)
    require_count("data.seed", data["seed"], 0)
    fine = build.equation(data["fine"], "data.fine")
    if fine.grid.domain_extent != coarse.grid.domain_extent:
        raise SetupError(
            f"The data's domain has length {data['fine']['domain_extent']} and the model's "
            f"{settings['pde']['domain_extent']}. Give data.fine.domain_extent and pde.domain_extent one value."
        )
    try:
        model = ContinuousModel(fine, build.solver(data["solver"], "data.solver"), data["dt"])
    except SetupError as error:
        raise SetupError(f"For the fine simulation (data.solver): {error}") from None
    initial_condition = instantiate("data.initial_condition", data["initial_condition"])
    observe = partial(_observe, coarse.channels, coarse.grid.shape)
    return Simulation(model, initial_condition, observe, data["spin_up"], build.dtype(data["dtype"], "data.dtype"))


def _identity(settings: Settings, split: str) -> tuple[Path, str, Settings]:
    data, coarse = settings["data"], build.equation(settings["pde"])
    key = {name: data[name] for name in GENERATION_KEYS} | data[split]
    key |= {"split": split, "coarse_cells": coarse.grid.shape, "coarse_channels": coarse.channels}
    label = data["fine"]["_target_"].rpartition(".")[2].lower()
    return Path(str(data["cache_dir"])).expanduser(), f"{label}-{split}", key


def path(settings: Settings, split: str) -> Path:
    return cache_path(*_identity(settings, split))


def load(settings: Settings, split: str, accelerator: Accelerator | None = None) -> Trajectories:
    """From the cache, or generated into it. Derivative labels are stored for all but the test data."""
    data = settings["data"]

    def generate() -> Trajectories:
        # Always by the kernels on the CPU: the data is then the same whoever generates it first.
        with progress_bar(f"Generating {split} data") as report, (accelerator or Accelerator(True)).active():
            options = data[split] | {"derivatives": split != "test", "on_progress": report}
            return simulation(settings).run(seed(settings, split), **options)

    return cached(*_identity(settings, split), generate).head(every=data["stride"])
