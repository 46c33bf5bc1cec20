"""Writes each table's folder, and the report over all such folders."""

import math
import re
import shlex
from dataclasses import asdict
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from closure.comparison.results import Cell, Results
from closure.comparison.table_file import Table
from closure.errors import SetupError
from closure.files import read_stamped, write_stamped, write_text
from closure.metrics import METRICS
from closure.reporting.page import Picture, Section, render
from closure.reporting.text_tables import TextTable, csv_text

SECTION_FILE = "table.json"
CSV_HEADER = ("row", "column", "published", "value", "stderr", "status")
TITLE = "Neural closure models: our results beside the published ones"
INTRODUCTION = (
    "Each cell is our figure ± its standard error, then the published one in brackets. They agree if they are within "
    "the 95% interval of their difference, which counts the published figure's smaller test set. Means use every test "
    "trajectory; minima and maxima use ten, and are not compared. Each conclusion is tested by a paired difference on "
    "the same trajectories: it is supported or contradicted only if the whole 95% interval says so."
)


def write_table(results: Results, folder: Path, protocol: str, changes: list[str], pictures: list[Picture]) -> None:
    """`changes` are the overrides that every run has."""
    table = results.table
    rows = [(row.label, results.cells(row)) for row in table.rows]
    section = Section(table.title, _layout(table, rows, protocol, changes), _conclusions(results), pictures)
    shown = [text for text in (section.table, section.conclusions) if text]
    if section.table:
        records = (_record(label, cell, protocol) for label, cells in rows for cell in cells if cell.status)
        write_text(folder / "table.csv", csv_text(CSV_HEADER, records))
        write_text(folder / "table.tex", section.table.latex())
        write_text(folder / "table.md", "\n".join(text.markdown() for text in shown))
    write_stamped(folder / SECTION_FILE, asdict(section))
    for text in shown:
        text.print()


def table_folders(output: Path) -> list[Path]:
    """In natural order: t5_9 before t5_10."""
    folders = (path.parent for path in output.glob(f"*/{SECTION_FILE}"))
    return sorted(folders, key=lambda folder: re.sub(r"\d+", lambda number: number[0].zfill(8), folder.name))


def write_report(output: Path) -> None:
    sections = {}
    for folder in table_folders(output):
        try:
            sections[folder] = TypeAdapter(Section).validate_python(read_stamped(folder / SECTION_FILE))
        except ValidationError:
            raise SetupError(f"{folder / SECTION_FILE} is damaged. Repeat that table's command.") from None
    write_text(output / "report.html", render(TITLE, INTRODUCTION, sections))
    print(f"\nReport: {output / 'report.html'}")


def _record(label: str, cell: Cell, protocol: str) -> tuple[object, ...]:
    details, estimate = [cell.status, cell.cause and f"cause: {cell.cause}", protocol], cell.estimate
    details += [f"{count} {name}" for name, count in cell.counts.items() if count]
    value, stderr, spread = (estimate.value, estimate.stderr, estimate.spread) if estimate else (math.nan,) * 3
    details.append(f"sd over seeds {spread:.3g}" if spread > 0 else None)
    numbers = (float(f"{number:.6g}") if math.isfinite(number) else None for number in (value, stderr))
    return label, cell.column.label, cell.published, *numbers, "; ".join(filter(None, details))


def _cell_text(cell: Cell) -> str:
    ours = cell.estimate.text(cell.column.digits) if cell.estimate else "-" * bool(cell.status)
    ours = f"{cell.estimate.value:.{cell.column.digits}e}" if cell.estimate and cell.column.scientific else ours
    if cell.published is None:
        return ours
    return f"{ours} ({'NaN' if math.isnan(cell.published) else format(cell.published, f'.{cell.column.digits}f')})"


def _layout(table: Table, rows: list[tuple[str, list[Cell]]], protocol: str, changes: list[str]) -> TextTable | None:
    causes = list(dict.fromkeys(cell.cause for _, cells in rows for cell in cells if cell.cause))
    counted = list(dict.fromkeys(name for column in table.columns for name in column.counts))
    lines = []
    for (label, cells), row in zip(rows, table.rows, strict=True):
        places = zip(table.cell_runs(row), cells, strict=True)
        by_run = {run: cell for run, cell in places if cell.column.counts}.values()
        counts = ("/".join(str(cell.counts[name]) for cell in by_run if name in cell.counts) for name in counted)
        # A run with no result is named once, however many columns it has.
        statuses = [cell.status for cell in cells if cell.estimate and cell.status != "not compared"]
        statuses = statuses[:1] if len(set(statuses)) == 1 else statuses
        rest = "others: " * bool(statuses)
        statuses += dict.fromkeys(rest + cell.status for cell in cells if not cell.estimate and cell.status)
        statuses += ["training diverged"] * any(cell.counts.get("diverged trainings") for cell in cells)
        marks = dict.fromkeys(f" (note {causes.index(cell.cause) + 1})" for cell in cells if cell.cause)
        lines.append([label, *map(_cell_text, cells), *counts, ", ".join(statuses) + "".join(marks)])
    published = " (published)" * any(row.published for row in table.rows)
    notes = [f"Ours ± standard error{published}; {protocol}.", table.note]
    notes += [f"Note {number}: {cause}." for number, cause in enumerate(causes, 1)]
    notes += [f"Every run has {shlex.join(changes)}."] * bool(changes)
    header = ["", *(column.label for column in table.columns), *map(str.title, counted), "Status"]
    return TextTable(table.title, header, lines, list(filter(None, notes))) if rows else None


def _conclusions(results: Results) -> TextTable | None:
    table, lines = results.table, []
    digits = 4 if table.metric == "rmse" else 2
    for conclusion in table.conclusions:
        difference, verdict = results.conclude(conclusion)
        direction = "above 0" if METRICS[table.metric].sign > 0 else "below 0"
        expected = direction if conclusion.margin is None else f"within ± {conclusion.margin:g}"
        numbers = [f"{x:+.{digits}f}" for x in (difference.value, *difference.interval)] if difference else []
        found = [numbers[0], f"{numbers[1]} to {numbers[2]}"] if numbers else ["", ""]
        lines.append([conclusion.claim, expected, *found, verdict])
    header = ["Claim", "Expected", f"Paired difference in {METRICS[table.metric].label}", "95% interval", "Verdict"]
    return TextTable("Conclusions tested", header, lines) if lines else None
