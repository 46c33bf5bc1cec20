"""The training, validation and test data: from the cache, or generated or read into it."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from closure.acceleration import Accelerator
from closure.app.build import equations, files, reduction, simulations
from closure.app.config.schema import Resolved, Settings
from closure.data import Trajectories, cached, readers
from closure.data.cache import cache_path, chunks_folder, read_if_intact
from closure.data.subgrid import fit_compression
from closure.evaluation.full_grid import projected
from closure.files import plain_name
from closure.keys import Plain
from closure.reporting.progress import progress_bar

GENERATION_KEYS = {"solver", "initial_condition", "dtype", "dt", "spin_up", "seed"}
COMPRESSION_TRAJECTORIES = 16  # the first so many training runs fix the few dozen numbers of the compression


def length(settings: Resolved, split: str) -> int:
    """The number of snapshots that a trajectory of this split has for the model."""
    return math.ceil(getattr(settings.data, split).snapshots / settings.data.stride)


def _compression_runs(settings: Resolved) -> Plain:
    train = settings.data.train
    return {"trajectories": min(train.trajectories, COMPRESSION_TRAJECTORIES), "snapshots": train.snapshots}


def fine_entry(settings: Resolved) -> tuple[str, Plain]:
    """A label, and all that decides the fine states."""
    data = settings.data
    key = data.plain(include={*(files.IMPORT_KEYS if data.path else GENERATION_KEYS), "digest"})
    key |= data.plain(include={"early_spin_up", "device"}, exclude_defaults=True)
    if data.path:
        return "file", key | {"shares": data.split, "readers": readers.REVISION}
    label = plain_name(str(data.fine.target).rpartition(".")[2].lower())
    return label, key | {"fine": data.fine.plain(exclude_defaults=True)}


def _cache_entry(settings: Resolved, split: str) -> tuple[str, Plain]:
    """A label, and all that decides the split's contents."""
    data, coarse, (label, key) = settings.data, equations.physics(settings), fine_entry(settings)
    key |= getattr(data, split).sizes | {"split": split}
    key |= {"coarse_cells": coarse.grid.shape, "coarse_channels": coarse.channels}
    if data.conditions:
        key["conditions"] = data.plain()["conditions"], getattr(data, split).plain()["conditions"]
    if data.filter != "block_average":
        key["filter"] = [data.filter, data.filter_width]
    if settings.pde.subgrid:
        key["compression"] = {"method": settings.pde.subgrid} | _compression_runs(settings)
    if split == "train" and data.shifts > 1:
        key["shifts"] = data.shifts
    if data.path and settings.pde.has_walls:
        key["boundary"] = settings.pde.boundary
    return f"{label}-{split}", key


def path(settings: Resolved, split: str) -> Path:
    """In the cache of a stored run if that has the file, and otherwise in this command's."""
    settings = settings.on_test_domain() if split == "test" else settings
    folders = settings.context.earlier_cache, Path(settings.data.cache_dir).expanduser()
    paths = [cache_path(folder, *_cache_entry(settings, split)) for folder in folders if folder]
    return next(filter(Path.is_file, paths), paths[-1])


def accelerator_for(settings: Settings[Any], data: bool = False) -> Accelerator:
    """Data is always worth accelerating, so that under `auto` its rounding does not depend on its size."""
    return Accelerator(bool(settings.accelerate) if data else settings.accelerate)


def stored(settings: Resolved, split: str, accelerator: Accelerator | None = None) -> Trajectories:
    settings = settings.on_test_domain() if split == "test" else settings

    def make() -> Trajectories:
        views = simulations.shifts(settings) if split == "train" else (0,)
        if settings.data.path:
            return files.read(settings, split, simulations.coarsening(settings), views)
        with (accelerator or accelerator_for(settings, data=True)).active(label="data"):
            return _from_release_0_1(settings, split) or _generate(settings, split, views)

    found = read_if_intact(path(settings, split))
    return found or cached(Path(settings.data.cache_dir).expanduser(), *_cache_entry(settings, split), make)


def on_grid(settings: Resolved, split: str, accelerator: Accelerator | None = None) -> Trajectories:
    return stored(settings, split, accelerator).head(every=settings.data.stride)


def load(settings: Resolved, split: str, accelerator: Accelerator | None = None) -> Trajectories:
    """As the model sees it, which for a reduced model is as coefficients."""
    data = on_grid(settings, split, accelerator)
    return projected(data, reduction.basis(settings, equations.physics(settings))) if settings.reduction.modes else data


def with_longer_conditions(settings: Resolved, test: Trajectories, snapshots: int) -> Trajectories:
    """For forecasts that go on beyond the test data, as far as that many snapshots."""
    if not test.conditions.has_series or snapshots <= test.length:
        return test
    fine = simulations.simulation(settings.on_test_domain(), "test", stored(settings, "test").compression)
    drawn = fine.draw_conditions(simulations.seed(settings, "test"), range(len(test)), snapshots * settings.data.stride)
    given = fine.observed_conditions(drawn).to(test.snapshots.device, test.snapshots.dtype)
    return replace(test, conditions=given if settings.has_space else given.without_space())


def _generate(settings: Resolved, split: str, views: tuple[int, ...]) -> Trajectories:
    """Test data gets no derivative labels."""
    compression = None
    if settings.pde.subgrid and split != "train":
        compression = stored(settings, "train").compression
    elif settings.pde.subgrid:
        fine = replace(simulations.simulation(settings, "train"), observe=lambda u: u[:, :1])
        fields = fine.run(
            simulations.seed(settings, "train"), **_compression_runs(settings), derivatives=False
        ).snapshots
        compression = fit_compression(fields, equations.grid(settings).shape[-1], settings.pde.subgrid)
    folder = chunks_folder(cache_path(Path(settings.data.cache_dir).expanduser(), *_cache_entry(settings, split)))

    def kept(rows: range, make: Callable[[], Trajectories]) -> Trajectories:
        return cached(folder, "chunk", {"first": rows.start, "stop": rows.stop}, make)

    with progress_bar(f"Generating {split} data") as report:
        options = getattr(settings.data, split).sizes | {"derivatives": split != "test", "on_progress": report}
        fine = replace(simulations.simulation(settings, split, compression), shifts=views)
        data = fine.run(simulations.seed(settings, split), **options, kept=kept)
    return replace(data, compression=compression)


def _from_release_0_1(settings: Resolved, split: str) -> Trajectories | None:
    """It named the data of a shipped equation by its settings alone. Such a file is taken if it begins as ours does."""
    label, key = _cache_entry(settings, split)
    del key["digest"]
    folders = filter(None, [Path(settings.data.cache_dir).expanduser(), settings.context.earlier_cache])
    if not (data := next(filter(None, (read_if_intact(cache_path(x, label, key)) for x in folders)), None)):
        return None
    if data.conditions.keys() != settings.data.condition_axes.keys():
        return None
    fine, seed = simulations.simulation(settings, split, data.compression), simulations.seed(settings, split)
    ours = fine.run(seed, 1, min(2, data.length), False).snapshots
    is_same = (data.snapshots[:1, :2] - ours).norm() <= 1e3 * torch.finfo(ours.dtype).eps ** 0.9 * ours.norm()
    return data if is_same else None
