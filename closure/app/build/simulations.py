"""The fine simulation of each split: its starts, its conditions, and the filter through which it is seen."""

import math
from functools import partial

import torch
from torch import Tensor

from closure import resources
from closure.app.build import equations
from closure.app.build.targets import call, function, instantiate, target
from closure.app.config.schema import SPLITS, WALL_KEYS, Call, Resolved
from closure.calibration import reference
from closure.data import Simulation
from closure.data.filters import FILTERS, Filter
from closure.data.initial_conditions import InitialCondition
from closure.data.observation import Observation
from closure.data.samplers import Sampler, Uniform
from closure.data.subgrid import block_size
from closure.data.wall_filters import between_walls
from closure.equations import StaggeredFlow
from closure.errors import SetupError, require_choice
from closure.keys import Plain
from closure.models import ContinuousModel
from closure.signatures import signature
from closure.walls import WalledGrid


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
    if "generator" in signature(target(*named)).parameters:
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
