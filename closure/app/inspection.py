"""What was inferred from a data file, in words, and how well the data satisfies the equation."""

import copy
import math
from collections.abc import Iterator

from closure.app import build, file_data, user_code
from closure.app.settings import Settings
from closure.data.readers import DataFile, residual
from closure.data.readers.formats import opened
from closure.data.readers.variables import MOST_LISTED, listing, printable
from closure.errors import SetupError, require_positive
from closure.solvers.automatic import NoStableStep


def _line(label: str, text: str) -> str:
    return f"{label:<13}{text}"


def _count(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def inspection(settings: Settings) -> Iterator[str]:
    """The lines of `closure inspect`. Those that are known come before any error."""
    settings, path = copy.deepcopy(settings), file_data.location(settings)
    user_code.make_importable(settings)
    with opened(path) as contents:
        yield _line("File", f"{path} ({contents.format}, {path.stat().st_size / 1e6:,.1f} MB)")
        yield _line("Variables", listing(contents))
        if attributes := list(contents.attributes.items())[:MOST_LISTED]:
            yield _line("Attributes", ", ".join(f"{printable(name)} = {value:g}" for name, value in attributes))
        file = file_data.interpret(settings, contents)
        yield from layout(file)
        file_data.settle_grid(settings, file)
        yield _line("Values", "from {:.4g} to {:.4g}, all finite".format(*file.value_range()))
        yield from fit(settings, file)
        yield from usage(settings, file)


def layout(file: DataFile) -> Iterator[str]:
    names, derivatives = (", ".join(map(printable, x)) for x in (file.names, file.derivative_names))
    sources = {role: f", from {printable(name)}" for role, name in file.coordinate_names.items()}
    axes = sorted(file.axes, key=file.axes.__getitem__)
    sizes = f"{_count(len(file.trajectories), 'trajectory', 'trajectories')} of {_count(file.channels, 'field')}"
    yield _line("Field", f"{names}: {sizes}")
    yield _line("Axes", ", ".join(f"{role} ({file.field.shape[file.axes[role]]:,})" for role in axes))
    for axis, role in enumerate(file.space):
        length = f"a length of {file.domain_extent[axis]:.8g}" if file.domain_extent else "a length that is not given"
        repeat = "; the last point repeats the first and is dropped" * file.repeated[axis]
        yield _line("Grid", f"{file.shape[axis]:,} periodic cells in {role} on {length}{sources.get(role, '')}{repeat}")
    step = f"{file.dt:.8g}" if file.dt else "not given"
    yield _line("Time step", f"{step}{sources.get('time', '')}; {len(file.times):,} snapshots")
    yield _line("Derivatives", derivatives or "not stored; finite differences in time stand in for them")


def usage(settings: Settings, file: DataFile) -> Iterator[str]:
    grid, data = build.grid(settings["pde"]), settings["data"]
    cells, extent = (" x ".join(f"{x:.8g}" for x in values) for values in (grid.shape, grid.domain_extent))
    yield _line("Coarse grid", f"{cells} cells on {extent} by {data['filter']}, with snapshots {data['dt']:.8g} apart")
    yield _line(
        "Positions", "the first coarse point is at " + ", ".join(f"{grid.centres(a)[0]:.8g}" for a in grid.axes)
    )
    for split, (rows, times) in file_data.parts(settings, file).items():
        yield _line(split.capitalize(), f"trajectories {rows[0]} to {rows[-1]}, snapshots {times[0]} to {times[-1]}")


def fit(settings: Settings, file: DataFile, is_accepted: bool = False) -> Iterator[str]:
    """Refuses data whose residual is above `data.max_residual`, or whose clock is wrong, unless it `is_accepted`."""
    if not file_data.has_equation(settings):
        yield _line("Equation", "none, so the network learns the whole right-hand side. pde= gives one.")
        return
    limit = settings["data"]["max_residual"]
    if limit is not None:
        require_positive("data.max_residual", limit)
    equation = build.physics(settings["pde"] | build.grid_keys(file_data.fine_grid(settings, file)))
    hint = ""
    try:
        found = residual(equation, file.pairs(settings["data"]["dt"]))
        size, text = found.relative, f"residual {found.relative:.2g} of the change between snapshots"
        if found.speed is not None:
            hint = f" {found.part} changes {found.speed:.3g} times as fast as the equation says."
    except NoStableStep as reason:
        size, text = math.inf, f"no residual can be measured on the file's grid. {str(reason).rstrip('.')}"
    if limit is not None and not is_accepted and (hint or not size <= limit):
        raise SetupError(
            f"The data does not satisfy the equation: {text}.{hint} Check the coefficients and their signs, data.dt, "
            "pde.domain_extent and data.axes. If the network is to learn missing terms, set data.max_residual=null."
        )
    yield _line("Equation", text + ("." + hint if hint else ""))
