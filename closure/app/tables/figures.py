"""The kinds of figure that a table file can ask for."""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np

from closure.app.tables import fields
from closure.app.tables.plan import TableRuns
from closure.comparison.results import Absent, part_of
from closure.comparison.table_file import Table, TableFigure, listed
from closure.errors import SetupError, require_choice
from closure.keys import lookup
from closure.reporting import comparisons, illustrations
from closure.reporting.estimates import Estimate
from closure.reporting.page import Picture


def _run(path: Path, figure: TableFigure, results: TableRuns) -> None:
    """One of the run's own figures."""
    source = results.folders(listed(figure.runs)[0])[0] / "figures" / f"{figure.name}.png"
    if not source.is_file():
        raise Absent("published weights come with no training" if results.mode == "weights" else "missing")
    shutil.copyfile(source, path)


def _error_growth(path: Path, figure: TableFigure, results: TableRuns) -> None:
    lines = {}
    for label, reference in figure.labelled_runs().items():
        errors = lookup(results.read(reference, "scores.json")[0], f"{part_of(reference)}.rmse_by_step") or []
        settings = results.settings(reference)
        unit = settings.evaluation.lyapunov_time
        lines[label] = np.arange(1, len(errors) + 1) * settings.interval / (unit or 1), errors
    comparisons.curves(path, lines, "time / Lyapunov time" if unit else "time", "RMSE over the test forecasts")


def _lag_sensitivity(path: Path, figure: TableFigure, results: TableRuns) -> None:
    lines = {}
    for label, reference in figure.labelled_runs().items():
        found = results.read(reference, "diagnostics.json")[0].get("input_sensitivity")
        if not found:
            raise Absent(f"{reference} lacks the input_sensitivity diagnostic")
        values = [found["observed"]["value"], *reversed(found.get("by_channel", []))]
        lines[label] = range(len(values)), values
    comparisons.curves(path, lines, "snapshots ago", "sensitivity of the next snapshot", points=True)


def _columns(path: Path, figure: TableFigure, results: TableRuns) -> None:
    rows = results.table.rows
    cells = [{cell.column.label: cell for cell in results.cells(row)} for row in rows]
    series = {
        name: ([row[name].estimate or Estimate(np.nan) for row in cells], [row[name].published for row in cells])
        for name in figure.columns
    }
    comparisons.columns(path, [row.label for row in rows], series, figure.name)


def _scatter(path: Path, figure: TableFigure, results: TableRuns) -> None:
    """One column against another. Rows whose labels agree up to a colon form a line."""
    lines: dict[str, list[comparisons.Point]] = {}
    for row in results.table.rows:
        found = {cell.column.label: cell.estimate or Estimate(np.nan) for cell in results.cells(row)}
        group, _, label = row.label.partition(":")
        lines.setdefault(group, []).append((label.strip(), found[figure.columns[0]].value, found[figure.columns[1]]))
    comparisons.scatter(path, lines, *figure.columns)


Draw = Callable[[Path, TableFigure, TableRuns], None]
OF_RUNS: dict[str, Draw] = {
    "run": _run,
    "solution": fields.solution,
    "coarse_graining": fields.coarse_graining,
    "profiles": fields.profiles,
    "energy": fields.energy,
    "subgrid": fields.subgrid,
    "error_growth": _error_growth,
    "lag_sensitivity": _lag_sensitivity,
}
KINDS: dict[str, Draw] = OF_RUNS | {
    "columns": _columns,
    "scatter": _scatter,
    "backward_diffusion": lambda path, *_: illustrations.backward_diffusion(path),
    "oscillator": lambda path, *_: illustrations.oscillator(path),
    "teacher_forcing": lambda path, *_: illustrations.teacher_forcing(path),
}


def check(table: Table) -> None:
    for figure in table.figures:
        require_choice(f"{table.path}: a figure's kind", figure.kind, *KINDS)
        if figure.kind in OF_RUNS and not figure.runs:
            raise SetupError(f"{table.path}: a figure of kind {figure.kind} needs runs.")
        if figure.labels and len(figure.labels) != len(listed(figure.runs)):
            raise SetupError(f"{table.path}: a figure's labels must be one for each of its runs.")
        if figure.kind == "scatter" and len(figure.columns) != 2:
            raise SetupError(f"{table.path}: a figure of kind scatter needs two columns, x and y.")
        for label in figure.columns:
            require_choice(f"{table.path}: a figure's column", label, *(column.label for column in table.columns))


def draw(results: TableRuns, folder: Path) -> list[Picture]:
    pictures = []
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob("figure_*.png"):
        stale.unlink()
    for number, figure in enumerate(results.table.figures, 1):
        path = folder / f"figure_{number}.png"
        try:
            KINDS[figure.kind](path, figure, results)
            pictures.append(Picture(figure.caption, path.name))
        except (Absent, SetupError) as reason:
            pictures.append(Picture(figure.caption, absence=str(reason).rstrip(".")))
    return pictures
