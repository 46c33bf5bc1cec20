"""The settings that a data file decides, and the lines that say what was inferred from it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from closure.app.build import equations, files, simulations, symmetries
from closure.app.config.schema import AUTO, SPLITS, Config, Resolved
from closure.app.resolve.model import with_precision
from closure.app.resolve.pending import provisional
from closure.app.resolve.simulation import located
from closure.calibration import probes
from closure.data import readers
from closure.data.readers import DataFile
from closure.data.readers.data_file import IGNORE_POINTS, IGNORE_TIMES
from closure.errors import SetupError
from closure.grid import one_or_all
from closure.keys import Plain
from closure.solvers.automatic import NoStableStep
from closure.walls.misfit import unmet_wall

DEFAULT_CELLS = 64
AGREEMENT = 1e-4  # between a stated step or length and the file's
MOST_SHIFTS, SCARCE_NUMBERS = 4, 2**18


def from_file(config: Config, notes: list[str]) -> Config:
    if config.data.initial_condition.target:
        raise SetupError("This config generates its data. To read data.path, use +experiment=own_data.")
    with files.open_file(config) as file:
        digest, earlier = files.digest(config), config.data.digest
        if earlier not in (None, digest):  # a stored run, whose sizes are those of another file
            config = config.replacing({f"data.{x}": {"trajectories": AUTO, "snapshots": AUTO} for x in SPLITS})
        config = _with_grid(config, file)
        with equations.trying(settings := provisional(config)):
            probes.require_rate_shape(equations.physics(settings), "pde")
        notes += _lines(*readers.describe_layout(file), _fit(settings, file, is_accepted=earlier == digest))
        notes += _lines(*_usage(config, file))
        changes: Plain = {"data.path": str(files.location(config)), "data.digest": digest}
        for split, (rows, times) in files.parts(config, file).items():
            changes[f"data.{split}"] = {"trajectories": len(rows), "snapshots": len(times)}
        if not file.shape and len(file.names) > 1:  # which then name the scores
            changes["data.variable"] = config.data.variable or file.names
        if not file.derivative_names:
            if config.context.sources.get("training.labels") == "training.labels=stored":
                raise SetupError(
                    "The file has no derivatives. Name them with data.derivative, or leave out training.labels."
                )
            changes["training.labels"] = "finite_difference"
        pairs, last = file.pairs(settings.data.dt), file.time_span(settings.data.dt)[1]
    # The file is stored in the run's precision, which must therefore be chosen before it is read.
    coarse = simulations.coarsening(settings)(pairs.snapshots, equations.grid(settings).shape)
    config = with_precision(config.replacing(changes), replace(pairs, snapshots=coarse), last, notes)
    config = config.replacing({"data.dtype": config.dtype} if config.data.dtype == AUTO else {})
    return config.replacing({"data.shifts": _useful_shifts(provisional(config))} if config.data.shifts == AUTO else {})


def inspection(config: Config) -> Iterator[str]:
    """The lines of `closure inspect`. Those that are known come before any error."""
    with readers.opened(path := files.location(config)) as contents:
        yield from _lines(*readers.describe_contents(path, contents))
        yield from _lines(*readers.describe_layout(file := files.interpret(config, contents)))
        config = _with_grid(config, file)
        yield from _lines(("Values", "from {:.4g} to {:.4g}, all finite".format(*file.value_range())))
        yield from _lines(_fit(provisional(config), file), *_usage(config, file))


def _lines(*pairs: tuple[str, str]) -> list[str]:
    return [f"{label:<13}{text}" for label, text in pairs]


def _with_grid(config: Config, file: DataFile) -> Config:
    """With the snapshot interval, both grids and the number of fields."""
    data, pde = config.data, config.pde
    if pde.subgrid or pde.boundary == "inflow":
        raise SetupError("pde.subgrid and pde.boundary=inflow need generated data. Leave them out, or data.path.")
    if pde.origin and data.locate and data.digest is None:
        raise SetupError("pde.origin follows from the file's coordinates. To set it yourself, add data.locate=false.")
    # Without an equation, the units of time and space mean nothing.
    dt, extent = (None, None) if files.has_equation(config) else ([1.0], [float(cells) for cells in file.shape])
    dt = _agreed("data.dt", data.dt, file.dt and [file.dt], dt, "To skip snapshots use data.stride. ", IGNORE_TIMES)
    if file.shape:
        extent = _agreed("pde.domain_extent", pde.domain_extent, file.domain_extent, extent, "", IGNORE_POINTS)
    elif {pde.cells, pde.domain_extent} - {AUTO, ()}:
        raise SetupError("pde.cells and pde.domain_extent need an axis of space, and this file has none.")
    else:
        extent = []
    most = [cells if config.reduction.modes else min(DEFAULT_CELLS, cells) for cells in file.shape]
    shape: Any = most if pde.cells == AUTO else pde.cells if isinstance(pde.cells, tuple) else [pde.cells] * len(most)
    if len(shape) != len(most) or any(ours > theirs for ours, theirs in zip(shape, file.shape, strict=True)):
        raise SetupError(f"pde.cells is {one_or_all(shape)}, and can be at most the file's {one_or_all(file.shape)}.")
    changes = {"data.dt": dt, "pde.domain_extent": extent, "pde.cells": one_or_all(shape)}
    changes["data.condition_axes"] = {condition.name: condition.varies_along for condition in file.conditions}
    changes |= {"pde.channels": file.channels} if pde.arguments.get("channels") == AUTO else {}
    config = config.replacing(changes | {"data.fine": {"cells": one_or_all(file.shape), "domain_extent": extent}})
    if (channels := equations.physics(provisional(config)).channels) != file.channels:
        raise SetupError(
            f"The equation has {channels} fields and the data {file.channels}. Choose the fields with "
            "'data.variable=[NAME,NAME]', or name a channel axis in data.axes."
        )
    return located(config, equations.grid(_on_points_of(file, provisional(config)), fine=True))


def _on_points_of(file: DataFile, settings: Resolved) -> Resolved:
    """With the file's points as the centres of the fine cells."""
    spacing = equations.grid(settings, fine=True).spacing
    origin = [0.0 if x is None else x - h / 2 for x, h in zip(file.first_point, spacing, strict=True)]
    # Coordinates that were rounded for print should not move a grid that begins at 0.
    origin = [x if abs(x) > AGREEMENT * h else 0.0 for x, h in zip(origin, spacing, strict=True)]
    return settings.replacing({"data.fine.origin": origin if settings.data.locate else settings.pde.origin})


def _agreed(key: str, given: Any, found: Any, fallback: Any, hint: str, ignoring: str) -> Any:
    if given == AUTO:
        if not (found or fallback):
            raise SetupError(f"The file has no coordinates that give {key}, and the equation needs it. Set {key}.")
        return one_or_all(found or fallback)
    values = given if isinstance(given, tuple) else [given] * len(found or [0])
    if found and not all(math.isclose(a, b, rel_tol=AGREEMENT) for a, b in zip(values, found, strict=False)):
        raise SetupError(
            f"{key} is {given}, but the file's coordinates give {one_or_all(found)}. {hint}"
            f"Set {key}=auto to take the file's, or overrule them with {ignoring}."
        )
    return given


def _useful_shifts(settings: Resolved) -> int:
    """A little data is also filtered at other offsets, if neither the equation nor the network depends on position."""
    equation, train = equations.physics(settings), settings.data.train
    if not equation.grid.ndim:
        return 1
    numbers = train.trajectories * train.snapshots * equation.channels * math.prod(equation.grid.shape)
    most = min(MOST_SHIFTS, *simulations.fine_cells_per_cell(settings))
    is_useful = most > 1 and numbers < SCARCE_NUMBERS and not settings.network.is_own
    return most if is_useful and symmetries.is_uniform(settings) else 1


def _usage(config: Config, file: DataFile) -> Iterator[tuple[str, str]]:
    grid, data = equations.grid(provisional(config)), config.data
    cells, extent = (" x ".join(f"{x:.8g}" for x in values) for values in (grid.shape, grid.domain_extent))
    if grid.ndim:
        yield "Coarse grid", f"{cells} cells on {extent} by {data.filter}, with snapshots {data.dt:.8g} apart"
        yield (
            "Positions",
            "the first coarse point is at " + ", ".join(f"{grid.centres(a).min():.8g}" for a in grid.axes),
        )
    for split, (rows, times) in files.parts(config, file).items():
        yield split.capitalize(), f"trajectories {rows[0]} to {rows[-1]}, snapshots {times[0]} to {times[-1]}"


def _require_wall_values(settings: Resolved, file: DataFile) -> None:
    if not (files.has_equation(settings) or settings.pde.wall_values):
        return  # a network alone needs none
    pairs = file.pairs(settings.data.dt)
    later = pairs.snapshots[:, 1], pairs.start_times + pairs.dt  # a start need not meet the walls
    if wall := unmet_wall(equations.grid(settings, fine=True), *later, pairs.conditions):
        raise SetupError(
            f"The data does not have {wall}. Check pde.boundary, pde.wall_values and data.endpoint, which says whether "
            "the outermost points lie on the walls. To go on all the same, set data.max_residual=null."
        )


def _fit(settings: Resolved, file: DataFile, is_accepted: bool = False) -> tuple[str, str]:
    """Refuses data whose residual is above `data.max_residual`, or whose clock is wrong, unless it `is_accepted`."""
    if settings.pde.has_walls and settings.data.max_residual is not None and not is_accepted:
        _require_wall_values(settings, file)
    if not files.has_equation(settings):
        return "Equation", "none, so the network learns the whole right-hand side. pde= gives one."
    limit, hint = settings.data.max_residual, ""
    try:
        found = readers.residual(
            equations.physics(_on_points_of(file, settings), fine=True), file.pairs(settings.data.dt)
        )
        size, text = found.relative, f"residual {found.relative:.2g} of the change between snapshots"
        if found.speed is not None:
            hint = f" {found.part} changes {found.speed:.3g} times as fast as the equation says."
    except NoStableStep as reason:
        size, text = math.inf, f"no residual can be measured on the file's grid. {str(reason).rstrip('.')}"
    if limit is not None and not is_accepted and (hint or not size <= limit):
        raise SetupError(
            f"The data does not satisfy the equation: {text}.{hint} Check the coefficients and their signs, data.dt, "
            "pde.domain_extent and data.axes. If the network is to learn missing terms, set data.max_residual=null."
            + f" {readers.advice_on_units(file)}".rstrip()
        )
    return "Equation", text + ("." + hint if hint else "")
