"""Writes the folder of a comparison: its report, tables and figures."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from closure.comparison import contest_figures
from closure.comparison.contest_tables import DIFFERENCES_HEADER, SCORES_HEADER, Contest
from closure.comparison.groups import Group, Run, contests, difference
from closure.errors import SetupError
from closure.files import is_stamped, read_stamped, write_stamped, write_text
from closure.reporting import latex
from closure.reporting.page import Section, render
from closure.reporting.text_tables import csv_text
from closure.resources import require_writable

RECORD = "comparison.json"  # lists what an earlier comparison wrote, which the next may replace


def compare(
    runs: Sequence[Run], output: Path, labels: Mapping[str, str], against: str | None = None, notes: Sequence[str] = ()
) -> None:
    """`labels` renames models, and `against` is the one from which differences are taken, by either name."""
    sets = contests(runs)
    _rename([group for groups in sets for group in groups], labels, against)
    _clear(output)
    notes = [*notes, *_refusals(sets)]
    sections, before = {}, set(output.rglob("*"))
    try:
        for number, groups in enumerate(sets, 1):
            folder = output / f"test_set_{number}" if len(sets) > 1 else output
            title = f"Test set {number}" if len(sets) > 1 else "Scores"
            sections[folder] = _write(Contest(groups, labels.get(against or "", against)), folder, title)
        write_text(output / "report.html", render("Comparison of closures", " ".join(notes), sections))
    finally:
        written = (path.relative_to(output).as_posix() for path in set(output.rglob("*")) - before if path.is_file())
        write_stamped(output / RECORD, {"files": sorted(written)})
    print("", *notes, f"Report: {output / 'report.html'}", sep="\n")


def _rename(groups: list[Group], labels: Mapping[str, str], against: str | None) -> None:
    known = dict.fromkeys(group.label for group in groups)
    if unknown := [x for x in labels if x not in known] + [
        x for x in [against] if x not in (None, *known, *labels.values())
    ]:
        raise SetupError(f"No model is called {unknown[0]!r}. The models are: {'; '.join(known)}.")
    if len({labels.get(label, label) for label in known}) < len(known):
        raise SetupError("Two models would have the same label. Give each its own.")
    for group in groups:
        group.label = labels.get(group.label, group.label)


def _clear(output: Path) -> None:
    require_writable(output, "output")
    record = read_stamped(output / RECORD) if is_stamped(output / RECORD) else None
    ours = {output / name for name in (record or {}).get("files", [])} | ({output / RECORD} if record else set())
    present = {path for path in output.rglob("*") if path.is_file()}
    # What LaTeX makes of our files, or a user's notes, may lie beside them.
    foreign = sorted(path for path in present - ours if not record or _could_be_written(path))
    if foreign:
        raise SetupError(f"{output} holds {foreign[0].name}, which is not from a comparison. Choose an empty folder.")
    for path in present & ours:
        path.unlink()
    output.mkdir(parents=True, exist_ok=True)


def _could_be_written(path: Path) -> bool:
    stems = ("scores", "differences", "further", "runs", "error_growth", "correlation", "_spectra", "_transfer")
    is_result = path.stem.endswith(stems) and path.suffix in (".csv", ".tex", ".pdf", ".png")
    return is_result or path.name in ("report.html", "report.tex")


def _refusals(sets: list[list[Group]]) -> list[str]:
    first = sets[0][0]
    return [
        f"Test set {number} is not paired with test set 1: {groups[0].label} and {first.label} differ in "
        f"{difference(first.runs[0], groups[0].runs[0])}. To pair them, score both alike with closure evaluate."
        for number, groups in enumerate(sets[1:], 2)
    ]


def _write(contest: Contest, folder: Path, title: str) -> Section:
    folder.mkdir(exist_ok=True)
    tables = {"scores": contest.scores_table(), "differences": contest.differences_table()}
    tables = {name: table for name, table in (tables | {"further": contest.further_table()}).items() if table.rows}
    pictures = list(contest_figures.draw(contest, folder))
    body = [f"\\input{{{name}}}" for name in tables]
    body += [latex.figure(f"{Path(x.file).stem}.pdf", x.caption) for x in pictures if x.file]
    write_text(folder / "report.tex", latex.document("\n".join(body)))
    write_text(folder / "scores.csv", csv_text(SCORES_HEADER, contest.scores_records()))
    write_text(folder / "differences.csv", csv_text(DIFFERENCES_HEADER, contest.differences_records()))
    runs = ((group.label, run.seed[0], str(run.folder)) for group in contest.trained for run in group.runs)
    write_text(folder / "runs.csv", csv_text(("model", "seed", "folder"), runs))
    if title != tables["scores"].title:
        print(f"\n{title}")
    for name, table in tables.items():
        write_text(folder / f"{name}.tex", table.latex_float())
        table.print()
    first, *further = tables.values()
    return Section(title, first, None, pictures, further)
