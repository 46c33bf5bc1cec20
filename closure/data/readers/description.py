"""What a file holds and how it is read, in words. Each line is a label and a text."""

from pathlib import Path

from closure.data.readers.catalogue import ArrayCatalogue
from closure.data.readers.clock import time_unit
from closure.data.readers.data_file import IGNORE_POINTS, DataFile
from closure.data.readers.paths import files
from closure.data.readers.variables import MOST_LISTED, listing, printable

Lines = list[tuple[str, str]]


def describe_contents(path: str | Path, contents: ArrayCatalogue) -> Lines:
    paths = files(path)
    count = "" if paths == [Path(path).expanduser()] else f"{_count(len(paths), 'file')}, "
    size = sum(file.stat().st_size for file in paths)
    lines = [("File", f"{path} ({count}{contents.format}, {size / 1e6:,.1f} MB)"), ("Variables", listing(contents))]
    if attributes := list(contents.attributes.items())[:MOST_LISTED]:
        lines.append(("Attributes", ", ".join(f"{printable(name)} = {value:g}" for name, value in attributes)))
    if left_out := list(contents.left_out.items())[:MOST_LISTED]:
        lines.append(("Left out", ", ".join(printable(f"{name} ({what})") for name, what in left_out)))
    return lines


def describe_layout(file: DataFile) -> Lines:
    names, derivatives = (", ".join(map(printable, x)) for x in (file.names, file.derivative_names))
    sources = {role: f", from {printable(name)}" for role, name in file.coordinate_names.items()}
    axes = sorted(file.axes, key=file.axes.__getitem__)
    sizes = f"{_count(len(file.trajectories), 'trajectory', 'trajectories')} of {_count(file.channels, 'field')}"
    lines = [("Field", f"{names}: {sizes}")]
    if members := list(file.field.members):
        lines.append(("Joined", printable(f"{len(members):,} parts, from {members[0]} to {members[-1]}")))
    lines.append(("Axes", ", ".join(f"{role} ({file.field.shape[file.axes[role]]:,})" for role in axes)))
    for axis, role in enumerate(file.space):
        length = f"a length of {file.domain_extent[axis]:.8g}" if file.domain_extent else "a length that is not given"
        cells = f"{file.shape[axis]:,} {'cells between walls' if file.has_walls else 'periodic cells'} in {role}"
        lines.append(("Grid", f"{cells} on {length}{sources.get(role, '')}{_ends(file, axis)}"))
    step = f"{file.dt:.8g}" if file.dt else "not given"
    lines.append(("Time step", f"{step}{sources.get('time', '')}; {len(file.times):,} snapshots{_cut(file)}"))
    if file.units:
        converted = f"; times are converted to {file.options.time_unit}" * bool(file.options.time_unit)
        lines.append(("Units", ", ".join(printable(f"{x} in {units}") for x, units in file.units.items()) + converted))
    if described := [
        f"{printable(x.name)}({', '.join(sorted(x.axes, key=x.axes.__getitem__))})" for x in file.conditions
    ]:
        lines.append(("Conditions", ", ".join(described)))
    return [*lines, ("Derivatives", derivatives or "not stored; finite differences in time stand in for them")]


def advice_on_units(file: DataFile) -> str:
    """Sentences to add where the data does not satisfy an equation. Empty if the file names no units."""
    advice = []
    if unit := file.options.time_unit or time_unit(file.units.get("time", "")):
        advice.append(f"The times are in {unit}: if the equation's are not, name its unit with data.time_unit.")
    if units := next((file.units[role] for role in file.space if role in file.units), ""):
        advice.append(f"The points are in {printable(units)}: if the equation's are not, set {IGNORE_POINTS}.")
    return " ".join(advice)


def _count(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def _ends(file: DataFile, axis: int) -> str:
    if file.on_walls:
        return "; the first and last points lie on the walls, so the values are interpolated to the centres"
    if file.has_walls:
        return "; the points are their centres"
    repeated = file.repeated[axis]
    if repeated < 2:
        return "; the last point repeats the first and is dropped" * repeated
    return f"; {repeated} ghost points are dropped, {repeated // 2} of them at the start"


def _cut(file: DataFile) -> str:
    shortest, longest = min(file.lengths), max(file.lengths)
    return f" of each trajectory, which have from {shortest:,} to {longest:,}" * (shortest < longest)
