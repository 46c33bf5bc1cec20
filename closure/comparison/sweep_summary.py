"""The table, plot and page that sum up a sweep. They come from the jobs' JSON files alone."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from closure.errors import SetupError
from closure.files import is_stamped, read_stamped, write_text
from closure.keys import lookup
from closure.reporting import comparisons
from closure.reporting.estimates import Estimate
from closure.reporting.page import Picture, Section, render
from closure.reporting.run_summary import ENDED, describe_protocol, estimate
from closure.reporting.text_tables import TextTable, csv_text

JOB_FILE, SWEEP_FILE = "job.json", "sweep.json"
SUMMARY_FILES = ("summary.csv", "summary.md", "summary.png", "report.html")
COUNTS = ("diverged", "censored")


@dataclass(frozen=True)
class _Outcome:
    number: int
    folder: str
    overrides: dict[str, str]
    metrics: dict[str, Any]

    @property
    def status(self) -> str:
        return self.metrics.get("status", "unfinished")

    @property
    def metric(self) -> str:
        if self.status not in ENDED:
            return ""
        return "rmse" if lookup(self.metrics, "test.vpt.value") is None else "vpt"

    def result(self, key: str, part: str = "test") -> Any:
        return lookup(self.metrics, f"{part}.{key}")


def summarise(folder: Path) -> bool:
    """Writes and prints the summary, and returns whether every job has ended."""
    jobs = sorted((_read(folder, path.parent) for path in job_files(folder)), key=lambda job: job.number)
    if not jobs:
        raise SetupError(f"{folder} holds no sweep and no tables. Give the folder that -m or reproduce printed.")
    names = dict.fromkeys(key for job in jobs for key in job.overrides)
    keys = [key for key in names if len({job.overrides.get(key) for job in jobs}) > 1]
    protocols = "; ".join(dict.fromkeys(describe_protocol(job.metrics) for job in jobs if job.metric))
    failures = [f"Job {job.folder} failed: {job.metrics.get('error')}" for job in jobs if job.status == "failed"]
    header = ["job", *keys, "metric", "test", "no network", *COUNTS, "status"]
    title = f"Sweep of {len(jobs)} jobs" + f" ({protocols})" * bool(protocols)
    table = TextTable(title, header, [_line(job, keys) for job in jobs], failures)
    header = ["job", *keys, "metric", "value", "stderr", "baseline", *COUNTS, "protocol", "status"]
    write_text(folder / "summary.csv", csv_text(header, (_record(job, keys) for job in jobs)))
    write_text(folder / "summary.md", table.markdown())
    (folder / "summary.png").unlink(missing_ok=True)
    if points := [_point(job, keys) for job in jobs if job.metric]:
        comparisons.sweep(folder / "summary.png", title, keys or ["job"], points)
    picture = Picture("The test metric against each swept key.", "summary.png", "no job has ended")
    page = render("Sweep summary", "Means ± standard error.", {folder: Section(title, table, None, [picture])})
    write_text(folder / "report.html", page)
    table.print()
    print(f"Results: {folder}")
    return all(job.status in ENDED for job in jobs)


def job_files(folder: Path) -> list[Path]:
    """Those of this sweep: not of another that lies within it, and no file of the user's with the same name."""

    def is_own(path: Path) -> bool:
        is_nested = any((folder / x / SWEEP_FILE).exists() for x in path.relative_to(folder).parents[:-1])
        return is_stamped(path) and not is_nested and ".superseded-" not in path.parent.name

    return list(filter(is_own, folder.rglob(JOB_FILE)))


def _read(sweep: Path, path: Path) -> _Outcome:
    record = read_stamped(path / JOB_FILE) or {}
    # A job that failed to start may share its folder with an earlier run, whose metrics are not its own.
    error = record.get("error")
    metrics = {"status": "failed", "error": error} if error else read_stamped(path / "metrics.json") or {}
    return _Outcome(record.get("number", 0), str(path.relative_to(sweep)), record.get("overrides", {}), metrics)


def _line(job: _Outcome, keys: list[str]) -> list[str]:
    scores = (estimate(job.metric, job.result(job.metric, part)) for part in ("test", "baseline"))
    counts = (str(job.result(name)) if job.metric else "" for name in COUNTS)
    return [job.folder, *(job.overrides.get(key, "") for key in keys), job.metric.upper(), *scores, *counts, job.status]


def _record(job: _Outcome, keys: list[str]) -> list[object]:
    value = f"{job.metric}.value"
    numbers = (job.result(value), job.result(f"{job.metric}.stderr"), job.result(value, "baseline"))
    closing = (*map(job.result, COUNTS), job.metrics.get("protocol"), job.status)
    return [job.folder, *map(job.overrides.get, keys), job.metric, *numbers, *closing]


def _point(job: _Outcome, keys: list[str]) -> comparisons.SweepPoint:
    value, stderr = (job.result(f"{job.metric}.{name}") for name in ("value", "stderr"))
    found = Estimate(math.nan if value is None else value, stderr or 0.0)
    return {key: job.overrides.get(key, "") for key in keys} or {"job": job.folder}, job.metric, found
