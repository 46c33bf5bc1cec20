"""The training, validation and test data: from the cache, or generated or read into it."""

import inspect
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from closure import resources
from closure.acceleration import Accelerator
from closure.app.build import equations, files, reduction
from closure.app.build.targets import call, function, instantiate, target
from closure.app.config.schema import AUTO, SPLITS, WALL_KEYS, Call, Resolved, Settings
from closure.calibration import reference
from closure.data import Simulation, Trajectories, cached, readers
from closure.data.cache import cache_path, chunks_folder, read_if_intact
from closure.data.filters import FILTERS, Filter
from closure.data.initial_conditions import InitialCondition
from closure.data.observation import Observation
from closure.data.samplers import Sampler, Uniform
from closure.data.subgrid import block_size, fit_compression
from closure.data.wall_filters import between_walls
from closure.equations import StaggeredFlow
from closure.errors import SetupError, require_choice
from closure.evaluation.full_grid import projected
from closure.files import plain_name
from closure.keys import Plain
from closure.models import ContinuousModel
from closure.reporting.progress import progress_bar
from closure.walls import WalledGrid

GENERATION_KEYS = {"solver", "initial_condition", "dtype", "dt", "spin_up", "seed"}
COMPRESSION_TRAJECTORIES = 16  # the first so many training runs fix the few dozen numbers of the compression


def length(settings: Resolved, split: str) -> int:
    """The number of snapshots that a trajectory of this split has for the model."""
    return math.ceil(getattr(settings.data, split).snapshots / settings.data.stride)


def seed(settings: Resolved, split: str) -> tuple[int, int]:
    return settings.data.seed, SPLITS.index(split)


def fine_cells_per_cell(settings: Resolved) -> list[int]:
    shapes = (equations.grid(settings, fine).shape for fine in (True, False))
    return [fine // coarse for fine, coarse in zip(*shapes, strict=True)]


def shifts(settings: Resolved) -> tuple[int, ...]:
    """Evenly spaced offsets within a coarse cell, in fine cells along every axis."""
    if (count := settings.data.shifts) == 1:
        return (0,)
    ratio = min(fine_cells_per_cell(settings))
    if count > ratio or settings.pde.boundary != "periodic":
        raise SetupError(
            f"data.shifts={count} needs a periodic domain and as many fine cells in each coarse one; there are {ratio}."
        )
    return tuple(index * ratio // count for index in range(count))


def initial_condition(settings: Resolved) -> InitialCondition:
    """The section names a function of (equation, generator), or a class whose instances are such functions."""
    named = settings, settings.data.initial_condition, "data.initial_condition"
    if "generator" in inspect.signature(target(*named)).parameters:
        return lambda equation, generator: instantiate(*named, equation=equation, generator=generator)
    return instantiate(*named)


def samplers(settings: Resolved, split: str) -> dict[str, Sampler]:
    """A number stands for itself, a pair for a uniform range, and a section names a class or a function."""
    found: dict[str, Sampler] = {}
    for name, spec in settings.data.drawn_in(split).items():
        key = f"data.conditions.{name}"
        if not isinstance(spec, Call):
            found[name] = call(
                key, Uniform, dict(zip(("low", "high"), spec if isinstance(spec, tuple) else [spec] * 2, strict=False))
            )
        else:
            found[name] = function(settings, spec, key)
    return found


def starts(settings: Resolved) -> reference.Starts:
    return reference.Starts(initial_condition(settings), {seed(settings, x): samplers(settings, x) for x in SPLITS})


def first_trajectories(settings: Resolved) -> list[reference.Trajectory]:
    return [(seed(settings, "train"), index) for index in range(reference.PILOT_TRAJECTORIES)]


def coarsening(settings: Resolved) -> Filter:
    name, width = settings.data.filter, settings.data.filter_width
    require_choice("data.filter", name, *FILTERS)
    if name != "block_average" and (settings.pde.subgrid or settings.pde.boundary == "inflow"):
        raise SetupError("pde.subgrid and pde.boundary=inflow need data.filter=block_average.")
    if name != "gaussian" and width != 1:
        raise SetupError("data.filter_width belongs to data.filter=gaussian. The other filters are one cell wide.")
    is_staggered = StaggeredFlow in getattr(target(settings, settings.pde, "pde"), "__mro__", ())
    if is_staggered != (name == "face_average"):
        raise SetupError("closure.StaggeredFlow and data.filter=face_average need each other. Choose both, or neither.")
    if is_staggered and any("space" in axes for axes in settings.data.condition_axes.values()):
        raise SetupError("data.filter=face_average cannot filter a condition that varies in space. Use NavierStokes.")
    if name == "spectral_centred" and settings.pde.has_walls:
        raise SetupError("Between walls, data.filter=spectral_cutoff already gives the cell centres. Use that.")
    grid = equations.grid(settings)
    options: Plain = {"gaussian": {"width": width}, "face_average": {"domain_extent": grid.domain_extent}}
    coarsen = partial(FILTERS[name], **options[name]) if name in options else FILTERS[name]
    return between_walls(coarsen, grid) if isinstance(grid, WalledGrid) else coarsen


def observation(settings: Resolved, compression: Tensor | None = None) -> Observation:
    coarse = equations.physics(settings)
    return Observation(coarse.channels, coarse.grid.shape, compression, coarsening(settings))


def simulation(settings: Resolved, split: str, compression: Tensor | None = None) -> Simulation:
    """Without its `compression`, s is observed as 0."""
    data, fine, coarse = settings.data, equations.equation(settings, fine=True), equations.grid(settings)
    unlike = ["domain_extent"] * (fine.grid.domain_extent != coarse.domain_extent)
    unlike += [key for key in sorted(WALL_KEYS) if getattr(data.fine, key) != getattr(settings.pde, key)]
    for key in unlike:
        found = f"data.fine.{key} is {getattr(data.fine, key)} and pde.{key} is {getattr(settings.pde, key)}"
        raise SetupError(f"The data and the model need one domain, but {found}. Give them one value.")
    if fine.channels < (observed := equations.physics(settings).channels) and data.filter != "face_average":
        raise SetupError(f"data.fine has {fine.channels} channels, and needs at least the {observed} of pde, first.")
    try:
        model = ContinuousModel(fine, equations.solver(settings, fine=True), data.dt)
    except SetupError as error:
        raise SetupError(f"For the fine simulation (data.solver): {error}") from None
    if settings.pde.subgrid and compression is None:
        compression = torch.zeros(block_size(fine.grid.shape[-1], coarse.shape[-1]))
    observe = observation(settings, compression)
    start, dtype = initial_condition(settings), getattr(torch, data.dtype)
    where: Plain = {"early": _early_spin_up(settings), "device": str(resources.device(data.device))}
    return Simulation(model, start, observe, data.spin_up, dtype, conditions=samplers(settings, split), **where)


def _early_spin_up(settings: Resolved) -> tuple[ContinuousModel, int] | None:
    data, shape = settings.data, equations.grid(settings, fine=True).shape
    if not data.early_spin_up:
        return None
    if data.conditions or data.fine.boundary != "periodic" or not shape:
        raise SetupError(
            "data.early_spin_up needs a periodic grid and no conditions. Set it to 0, and raise data.spin_up."
        )
    step = data.solver.step and 2 * data.solver.step
    cheaper = settings.replacing({"data.fine.cells": [math.ceil(n / 2) for n in shape], "data.solver.step": step})
    model = ContinuousModel(equations.equation(cheaper, fine=True), equations.solver(cheaper, fine=True), data.dt)
    return model, data.early_spin_up


def _compression_runs(settings: Resolved) -> Plain:
    train = settings.data.train
    return {"trajectories": min(train.trajectories, COMPRESSION_TRAJECTORIES), "snapshots": train.snapshots}


def _cache_entry(settings: Resolved, split: str) -> tuple[str, Plain]:
    """A label, and all that decides the split's contents."""
    data, coarse = settings.data, equations.physics(settings)
    key = data.plain(include={*(files.IMPORT_KEYS if data.path else GENERATION_KEYS), "digest"})
    key |= getattr(data, split).sizes | {"split": split}
    key |= {"coarse_cells": coarse.grid.shape, "coarse_channels": coarse.channels}
    if data.conditions:
        key["conditions"] = data.plain()["conditions"], getattr(data, split).plain()["conditions"]
    key |= data.plain(include={"early_spin_up", "device"}, exclude_defaults=True)
    if data.filter != "block_average":
        key["filter"] = [data.filter, data.filter_width]
    if settings.pde.subgrid:
        key["compression"] = {"method": settings.pde.subgrid} | _compression_runs(settings)
    if split == "train" and data.shifts > 1:
        key["shifts"] = data.shifts
    if data.path and settings.pde.has_walls:
        key["boundary"] = settings.pde.boundary
    if data.path:
        return f"file-{split}", key | {"shares": data.split, "readers": readers.REVISION}
    label = plain_name(str(data.fine.target).rpartition(".")[2].lower())
    return f"{label}-{split}", key | {"fine": data.fine.plain(exclude_defaults=True)}


def path(settings: Resolved, split: str) -> Path:
    """In the cache of a stored run if that has the file, and otherwise in this command's."""
    settings = settings.on_test_domain() if split == "test" else settings
    folders = settings.context.earlier_cache, Path(settings.data.cache_dir).expanduser()
    paths = [cache_path(folder, *_cache_entry(settings, split)) for folder in folders if folder]
    return next(filter(Path.is_file, paths), paths[-1])


def accelerator_for(settings: Settings[Any], data: bool = False) -> Accelerator:
    """Data is always worth accelerating, so that under `auto` its rounding does not depend on its size."""
    has_axes = isinstance(settings.pde.cells, tuple) and len(settings.pde.cells) > 1
    if settings.accelerate == AUTO and has_axes and (data or settings.has_space):
        return Accelerator(False, "The kernels have one axis of space, and torch.compile is no faster with more.")
    return Accelerator(bool(settings.accelerate) if data else settings.accelerate)


def stored(settings: Resolved, split: str, accelerator: Accelerator | None = None) -> Trajectories:
    settings = settings.on_test_domain() if split == "test" else settings

    def make() -> Trajectories:
        views = shifts(settings) if split == "train" else (0,)
        if settings.data.path:
            return files.read(settings, split, coarsening(settings), views)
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
    fine = simulation(settings.on_test_domain(), "test", stored(settings, "test").compression)
    drawn = fine.draw_conditions(seed(settings, "test"), range(len(test)), snapshots * settings.data.stride)
    given = fine.observed_conditions(drawn).to(test.snapshots.device, test.snapshots.dtype)
    return replace(test, conditions=given if settings.has_space else given.without_space())


def _generate(settings: Resolved, split: str, views: tuple[int, ...]) -> Trajectories:
    """Test data gets no derivative labels."""
    compression = None
    if settings.pde.subgrid and split != "train":
        compression = stored(settings, "train").compression
    elif settings.pde.subgrid:
        fine = replace(simulation(settings, "train"), observe=lambda u: u[:, :1])
        fields = fine.run(seed(settings, "train"), **_compression_runs(settings), derivatives=False).snapshots
        compression = fit_compression(fields, equations.grid(settings).shape[-1], settings.pde.subgrid)
    folder = chunks_folder(cache_path(Path(settings.data.cache_dir).expanduser(), *_cache_entry(settings, split)))

    def kept(rows: range, make: Callable[[], Trajectories]) -> Trajectories:
        return cached(folder, "chunk", {"first": rows.start, "stop": rows.stop}, make)

    with progress_bar(f"Generating {split} data") as report:
        options = getattr(settings.data, split).sizes | {"derivatives": split != "test", "on_progress": report}
        data = replace(simulation(settings, split, compression), shifts=views).run(
            seed(settings, split), **options, kept=kept
        )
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
    ours = (
        simulation(settings, split, data.compression)
        .run(seed(settings, split), 1, min(2, data.length), False)
        .snapshots
    )
    return (
        data
        if (data.snapshots[:1, :2] - ours).norm() <= 1e3 * torch.finfo(ours.dtype).eps ** 0.9 * ours.norm()
        else None
    )
