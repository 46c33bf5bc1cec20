"""The training, validation and test data of a config."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from closure.acceleration import Accelerator
from closure.app import build, file_data, user_code
from closure.app.identity import plain_name
from closure.app.progress import progress_bar
from closure.app.settings import SPLITS, Settings
from closure.data import Simulation, Trajectories, block_average, cached
from closure.data.cache import cache_path
from closure.data.initial_conditions import draw_states
from closure.data.observation import Observation
from closure.data.subgrid import block_size, fit_compression
from closure.equations import Equation, InflowOutflow
from closure.equations.probes import is_symmetric, times_between
from closure.errors import SetupError, require_count
from closure.models import ContinuousModel
from closure.tensors import State
from closure.units import along_fields, deviation

GENERATION_KEYS = ("fine", "solver", "initial_condition", "dtype", "dt", "spin_up", "seed")
TIMES_PER_SNAPSHOT = 4  # at which a symmetry is tried
COMPRESSION_TRAJECTORIES = 16  # the first so many training runs fix the few dozen numbers of the compression


def is_file(settings: Settings) -> bool:
    return settings["data"]["path"] is not None


def length(settings: Settings, split: str) -> int:
    """The number of snapshots that a trajectory of this split has for the model."""
    for key in ("trajectories", "snapshots"):
        require_count(f"data.{split}.{key}", settings["data"][split][key])
    return math.ceil(settings["data"][split]["snapshots"] / settings["data"]["stride"])


def seed(settings: Settings, split: str) -> tuple[int, int]:
    return settings["data"]["seed"], SPLITS.index(split)


def shifts(settings: Settings) -> tuple[int, ...]:
    """Evenly spaced offsets within a coarse cell, in fine cells."""
    count = settings["data"]["shifts"]
    require_count("data.shifts", count)
    ratio = build.grid(settings["data"]["fine"], "data.fine").shape[-1] // build.grid(settings["pde"]).shape[-1]
    if count > 1 and (count > ratio or build.has_inflow(settings["pde"])):
        raise SetupError(
            f"data.shifts={count} needs a periodic domain and as many fine cells in each coarse one; there are {ratio}."
        )
    return tuple(index * ratio // count for index in range(count))


def has_symmetry(settings: Settings, equation: Equation, transform: Callable[[State], State]) -> bool:
    """Whether `transform` takes solutions of `equation` to solutions, over the times and sizes of the training data."""
    data, count = settings["data"], settings["data"]["train"]["snapshots"]
    if is_file(settings):
        with file_data.open_file(settings) as file:
            pairs, (first, last) = file.pairs(data["dt"]), file.time_span(data["dt"])
            count = len(file.times)
        states = block_average(pairs.snapshots[:, 0], equation.grid.shape)
    else:
        first, last = 0.0, (data["spin_up"] + count) * data["dt"]
        fine = build.equation(data["fine"], "data.fine")
        states = torch.from_numpy(draw_states(build.initial_condition(settings), fine, seed(settings, "train"), 2))
        states = Observation(equation.channels, equation.grid.shape)(states.double())
    # A smooth state could hide a term, such as one in the gradient of a field that starts uniform.
    noise = torch.rand(states.shape, generator=torch.Generator().manual_seed(0), dtype=states.dtype)
    states = states + 0.1 * along_fields(deviation(states), states) * noise
    return is_symmetric(equation, transform, times_between(first, last, TIMES_PER_SNAPSHOT * count), states)


def is_uniform(settings: Settings) -> bool:
    """Whether the equation is the same at every position of the fine grid."""
    fine = settings["data"]["fine"]
    spec = settings["pde"] | fine if is_file(settings) else fine
    return has_symmetry(settings, build.physics(spec), lambda u: u.roll(1, -1))


def observation(settings: Settings, compression: Tensor | None = None) -> Observation:
    coarse, inflow = build.physics(settings["pde"]), build.has_inflow(settings["pde"])
    return Observation(coarse.channels, coarse.grid.shape, compression, inflow, build.coarsening(settings))


def simulation(settings: Settings, compression: Tensor | None = None) -> Simulation:
    """Without its `compression`, s is observed as 0."""
    data, coarse = settings["data"], build.physics(settings["pde"])
    require_count("data.spin_up", data["spin_up"], 0)
    require_count("data.seed", data["seed"], 0)
    fine = build.equation(data["fine"], "data.fine")
    if fine.grid.domain_extent != coarse.grid.domain_extent:
        raise SetupError(
            f"The data's domain has length {data['fine']['domain_extent']} and the model's "
            f"{settings['pde']['domain_extent']}. Give data.fine.domain_extent and pde.domain_extent one value."
        )
    if isinstance(fine, InflowOutflow) != build.has_inflow(settings["pde"]):
        raise SetupError(
            "The data and the model have different boundaries. Give data.fine.boundary and pde.boundary one."
        )
    try:
        model = ContinuousModel(fine, build.solver(data["solver"], "data.solver"), data["dt"])
    except SetupError as error:
        raise SetupError(f"For the fine simulation (data.solver): {error}") from None
    initial_condition = build.initial_condition(settings)
    if settings["pde"].get("subgrid") and compression is None:
        compression = torch.zeros(block_size(fine.grid.shape[-1], coarse.grid.shape[-1]))
    observe = observation(settings, compression)
    return Simulation(model, initial_condition, observe, data["spin_up"], build.dtype(data["dtype"], "data.dtype"))


def _compression_runs(settings: Settings) -> Settings:
    train = settings["data"]["train"]
    return train | {"trajectories": min(train["trajectories"], COMPRESSION_TRAJECTORIES)}


def _identity(settings: Settings, split: str) -> tuple[Path, str, Settings]:
    data, coarse = settings["data"], build.physics(settings["pde"])
    key = {name: data[name] for name in (file_data.IMPORT_KEYS if is_file(settings) else GENERATION_KEYS)}
    key |= data[split] | ({"digest": data["digest"]} if data["digest"] else {})
    if user_code.own_sections(settings, ("data.fine",)):
        key["checked"] = True  # release 0.1 could freeze parts of a user's equation, so its files are not used
    if data["filter"] != "block_average":
        key["filter"] = [data["filter"], data["filter_width"]]
    key |= {"split": split, "coarse_cells": coarse.grid.shape, "coarse_channels": coarse.channels}
    if method := settings["pde"].get("subgrid"):
        key["compression"] = {"method": method} | _compression_runs(settings)
    if split == "train" and data["shifts"] > 1:
        key["shifts"] = data["shifts"]
    label = "file" if is_file(settings) else plain_name(data["fine"]["_target_"].rpartition(".")[2].lower())
    return Path(str(data["cache_dir"])).expanduser(), f"{label}-{split}", key


def path(settings: Settings, split: str) -> Path:
    return cache_path(*_identity(settings, split))


def _fit_compression(settings: Settings) -> Tensor:
    fine = replace(simulation(settings), observe=lambda u: u[:, :1])
    fields = fine.run(seed(settings, "train"), **_compression_runs(settings), derivatives=False).snapshots
    return fit_compression(fields, build.grid(settings["pde"]).shape[-1], settings["pde"]["subgrid"])


def generator(settings: Settings) -> Accelerator:
    """Data is always worth accelerating, so that under `auto` its rounding does not depend on its size."""
    return Accelerator(bool(settings["accelerate"]))


def generating(accelerator: Accelerator) -> AbstractContextManager[None]:
    return accelerator.active(label="data")


def stored(settings: Settings, split: str, accelerator: Accelerator | None = None) -> Trajectories:
    """From the cache, or read or generated into it. Generated test data has no derivative labels."""
    views = shifts(settings) if split == "train" else (0,)
    if is_file(settings):
        return cached(*_identity(settings, split), lambda: file_data.read(settings, split, views))

    def generate() -> Trajectories:
        # Always on the CPU: the data is then the same whoever generates it first.
        with generating(accelerator or generator(settings)):
            compression = None
            if settings["pde"].get("subgrid"):
                compression = _fit_compression(settings) if split == "train" else stored(settings, "train").compression
            with progress_bar(f"Generating {split} data") as report:
                options = settings["data"][split] | {"derivatives": split != "test", "on_progress": report}
                data = replace(simulation(settings, compression), shifts=views).run(seed(settings, split), **options)
        return replace(data, compression=compression)

    return cached(*_identity(settings, split), generate)


def load(settings: Settings, split: str, accelerator: Accelerator | None = None) -> Trajectories:
    return stored(settings, split, accelerator).head(every=settings["data"]["stride"])
