"""The cells and conclusions of a table, from the files of its runs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from closure.comparison.table_file import Column, Conclusion, References, Row, Table, listed
from closure.files import read_stamped
from closure.keys import lookup
from closure.reporting.estimates import (
    Estimate,
    judge,
    over_seeds,
    paired_difference,
    per_trajectory,
    student_95,
    verdict,
)

DISAGREEMENTS = ("worse", "differs", "diverged")


class Absent(Exception):
    """There is no result, for the reason given."""


@dataclass(frozen=True)
class Cell:
    column: Column
    published: float | None
    status: str
    estimate: Estimate | None = None
    counts: dict[str, int] = field(default_factory=dict)  # of diverged and censored forecasts, and diverged trainings
    cause: str | None = None


def part_of(reference: str) -> str:
    return "baseline" if reference.endswith(".baseline") else "test"


@dataclass(frozen=True)
class Results:
    """`folders` gives a run's folder for each seed, or raises `Absent` unless all have ended."""

    table: Table
    mode: str
    folders: Callable[[str], list[Path]]

    def read(self, reference: str, file: str) -> list[dict[str, Any]]:
        return [read_stamped(folder / file) or {} for folder in self.folders(reference)]

    def cells(self, row: Row) -> list[Cell]:
        published = row.published or [None] * len(self.table.columns)
        places = zip(self.table.columns, self.table.cell_runs(row), published, strict=True)
        return [self._cell(row, *place) for place in places]

    def _cell(self, row: Row, column: Column, reference: str | None, published: float | None) -> Cell:
        if reference is None:
            return Cell(column, published, "")
        try:
            metrics, diagnostics = (self.read(reference, f"{name}.json") for name in ("metrics", "diagnostics"))
            summaries = [found[part_of(reference)] or {} for found in metrics]
            if part_of(reference) == "baseline":
                diagnostics = [{"parameters": 0} | found.get("baseline", {}) for found in diagnostics]
            key = f"{row.within}.{column.value}" if row.within else column.value
            sources = zip(metrics, summaries, diagnostics, strict=True)
            values, stderrs = zip(*(_number(a | b | c, key, column.scale) for a, b, c in sources), strict=True)
        except Absent as reason:
            return Cell(column, published, str(reason))
        counts = {name: sum(summary.get(name, 0) for summary in summaries) for name in column.counts}
        counts["diverged trainings"] = sum(m["status"] == "diverged" for m in metrics if part_of(reference) == "test")
        if part_of(reference) == "baseline":  # it has no weights, so every seed repeats it
            counts = {name: count // len(metrics) for name, count in counts.items()}
        estimate, status = over_seeds(values, stderrs, self._trajectories(reference)), "not compared"
        if column.compare and published is not None:
            allowance = self._allowance(reference, column, published, estimate, float(np.mean(stderrs)))
            status = judge(estimate.value, published, allowance, column.better)
        cause = row.cause or self.table.cause
        cause = cause.get(self.mode) if isinstance(cause, dict) else cause
        return Cell(column, published, status, estimate, counts, cause if status in DISAGREEMENTS else None)

    def _allowance(self, reference: str, column: Column, published: float, ours: Estimate, stderr: float) -> float:
        """The published mean has the scatter of ours, over its own number of trajectories, and is rounded."""
        rounding = 10.0**-column.digits / 2
        if column.tolerance:
            return rounding + column.tolerance * abs(published)
        trajectories = self._trajectories(reference)
        theirs = student_95(trajectories) * stderr * math.sqrt(trajectories / self.table.published_trajectories)
        return rounding + math.hypot(*np.nan_to_num([ours.factor * ours.stderr, theirs]))

    def _trajectories(self, reference: str) -> int:
        return len(self.read(reference, "scores.json")[0]["test"]["mse"])

    def conclude(self, conclusion: Conclusion) -> tuple[Estimate | None, str]:
        """The first side less the second, and what that says of the claim."""
        try:
            first, second = (self._scores(side) for side in (conclusion.first, conclusion.second))
            if len({values.shape for values in (*first, *second)}) > 1:
                raise Absent("not on the same test data")
        except Absent as reason:
            return None, str(reason)
        difference = paired_difference(np.mean(first, 0), np.mean(second, 0))
        if math.isnan(difference.value):
            return None, "undecided: a forecast diverged"
        return difference, verdict(difference, self.table.metric, conclusion.margin)

    def _scores(self, references: References) -> list[np.ndarray]:
        """A (seed, trajectory) array for each run."""
        arrays = []
        for reference in listed(references):
            seeds = [scores.get(part_of(reference)) for scores in self.read(reference, "scores.json")]
            if not all(scores and (self.table.metric == "rmse" or scores.get(self.table.metric)) for scores in seeds):
                raise Absent("missing")
            arrays.append(np.stack([per_trajectory(scores, self.table.metric) for scores in seeds if scores]))
        return arrays


def _number(results: dict[str, Any], key: str, scale: float) -> tuple[float, float]:
    """The value at `key` and its standard error. A stored null is a number that was not finite."""
    outer, _, last = key.rpartition(".")
    holder = lookup(results, outer) if outer else results
    found = holder.get(last, "") if isinstance(holder, dict) else ""
    pair: tuple[Any, Any] = (found.get("value", ""), found.get("stderr")) if isinstance(found, dict) else (found, None)
    if not isinstance(pair[0], int | float | None):
        raise Absent(f"missing: the run has no number {key}")
    value, stderr = (math.nan if number is None else number * scale for number in pair)
    return value, stderr
