"""The table, plot and page that sum up a sweep. They come from the jobs' JSON files alone."""

import math
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from closure.comparison.tasks import Details, Ranking, ranking
from closure.errors import SetupError
from closure.files import is_stamped, read_stamped, write_text
from closure.keys import lookup
from closure.metrics import METRICS, measured
from closure.reporting import comparisons
from closure.reporting.estimates import Estimate
from closure.reporting.page import Picture, Section, render
from closure.reporting.run_summary import ENDED, describe_protocol, estimate
from closure.reporting.text_tables import TextTable, csv_text

JOB_FILE, SWEEP_FILE = "job.json", "sweep.json"
SUMMARY_FILES = ("summary.csv", "summary.md", "summary.png", "report.html")
COUNTS = ("diverged", "censored")
Choices = frozenset[tuple[str, str]]


def without_seed(overrides: dict[str, str]) -> Choices:
    return frozenset(item for item in overrides.items() if item[0] != "seed")


@dataclass(frozen=True)
class _Outcome:
    number: int
    folder: str
    overrides: dict[str, str]
    metrics: dict[str, Any]
    validation: Details | None

    @property
    def choices(self) -> Choices:
        return without_seed(self.overrides)

    @property
    def status(self) -> str:
        return self.metrics.get("status", "unfinished")

    @property
    def metric(self) -> str:
        return measured(self.metrics["test"])[0] if self.status in ENDED else ""

    def result(self, key: str, part: str = "test") -> Any:
        return lookup(self.metrics, f"{part}.{key}")


def summarise(folder: Path) -> bool:
    """Writes and prints the summary, and returns whether every job has ended."""
    if not (jobs := _jobs(folder)):
        raise SetupError(f"{folder} holds no sweep and no tables. Give the folder that -m or reproduce printed.")
    names = dict.fromkeys(key for job in jobs for key in job.overrides)
    keys = [key for key in names if len({job.overrides.get(key) for job in jobs}) > 1]
    protocols = "; ".join(filter(None, dict.fromkeys(describe_protocol(job.metrics) for job in jobs if job.metric)))
    ranked = _ranking(jobs)
    ranks = {choices: place for place, choices in enumerate(ranked.scores, 1)}
    notes = [f"Job {job.folder} failed: {job.metrics.get('error')}" for job in jobs if job.status == "failed"]
    notes += [_advice(ranked, jobs, keys)]
    if ranked.scores and len({str(lookup(job.validation, "task.scale")) for job in jobs if job.validation}) > 1:
        notes += ["Each row pools its fields by its own scales. The ranking pools all by those of the first job."]
    counts = COUNTS[: 1 + any(job.metric == "vpt" for job in jobs)]
    header = ["job", *keys, "metric", "rank", "validation", "test", "no network", *counts, "status"]
    title = f"Sweep of {len(jobs)} jobs" + f" ({protocols})" * bool(protocols)
    best_first = sorted(jobs, key=lambda job: ranks.get(job.choices, math.inf))
    table = TextTable(title, header, [_line(job, keys, counts, ranks) for job in best_first], notes)
    header = ["job", *keys, "metric", "value", "stderr", "baseline", *COUNTS, "protocol", "status"]
    header += ["validation", "validation_stderr", "rank"]
    write_text(folder / "summary.csv", csv_text(header, (_record(job, keys, ranks) for job in jobs)))
    write_text(folder / "summary.md", table.markdown())
    (folder / "summary.png").unlink(missing_ok=True)
    part = "validation" if any(job.validation for job in jobs) else "test"  # release 0.1 stored no other
    if points := [_point(job, keys, part) for job in jobs if job.metric and job.metrics.get(part)]:
        comparisons.sweep(folder / "summary.png", title, keys or ["job"], points, part)
    picture = Picture(f"The {part} score against each swept key.", "summary.png", "no job has ended")
    page = render("Sweep summary", "Means ± standard error.", {folder: Section(title, table, None, [picture])})
    write_text(folder / "report.html", page)
    table.print()
    print(f"Results: {folder}")
    return all(job.status in ENDED for job in jobs)


def ranking_in(folder: Path) -> Ranking:
    """Of the `Choices` of a sweep, each by its mean over the seeds."""
    return _ranking(_jobs(folder))


def _ranking(jobs: list[_Outcome]) -> Ranking:
    return ranking({job.choices: [x.validation for x in jobs if x.choices == job.choices] for job in jobs})


def _advice(ranked: Ranking, jobs: list[_Outcome], keys: list[str]) -> str:
    if not ranked.scores:
        return f"The jobs are not ranked, since {ranked.obstacle}."
    choices, score = next(iter(ranked.scores.items()))
    best = [job for job in jobs if job.choices == choices]
    settings = shlex.join(f"{key}={best[0].overrides[key]}" for key in keys if key in dict(choices))
    seeds = f" over {len(best)} seeds" * (len(best) > 1)
    return (
        f"Best by validation {METRICS[ranked.metric].label}{seeds}: {settings or 'every job'}, with {score.rounded()}."
    )


def _jobs(folder: Path) -> list[_Outcome]:
    return sorted((_read(folder, path.parent) for path in job_files(folder)), key=lambda job: job.number)


def job_files(folder: Path) -> list[Path]:
    """Those of this sweep: not of another that lies within it, and no file of the user's with the same name."""

    def is_own(path: Path) -> bool:
        is_nested = any((folder / x / SWEEP_FILE).exists() for x in path.relative_to(folder).parents[:-1])
        return is_stamped(path) and not is_nested and ".superseded-" not in path.parent.name

    return list(filter(is_own, folder.rglob(JOB_FILE)))


def metrics_in(path: Path) -> dict[str, Any]:
    """A job that failed to start may share its folder with an earlier run, whose metrics are not its own."""
    error = (read_stamped(path / JOB_FILE) or {}).get("error")
    return {"status": "failed", "error": error} if error else read_stamped(path / "metrics.json") or {}


def _read(sweep: Path, path: Path) -> _Outcome:
    record, metrics = read_stamped(path / JOB_FILE) or {}, metrics_in(path)
    scores = read_stamped(path / "scores.json") if metrics.get("status") in ENDED else None
    place = record.get("number", 0), str(path.relative_to(sweep))
    return _Outcome(*place, record.get("overrides", {}), metrics, lookup(scores, "validation"))


def _line(job: _Outcome, keys: list[str], counts: tuple[str, ...], ranks: dict[Choices, int]) -> list[str]:
    scores = (estimate(job.metric, job.result(job.metric, part)) for part in ("validation", "test", "baseline"))
    counted = (str(job.result(name)) if job.metric else "" for name in counts)
    judged = METRICS[job.metric].label if job.metric else "", str(ranks.get(job.choices, ""))
    return [job.folder, *(job.overrides.get(key, "") for key in keys), *judged, *scores, *counted, job.status]


def _record(job: _Outcome, keys: list[str], ranks: dict[Choices, int]) -> list[object]:
    value, stderr = f"{job.metric}.value", f"{job.metric}.stderr"
    numbers = job.result(value), job.result(stderr), job.result(value, "baseline")
    closing = *map(job.result, COUNTS), job.metrics.get("protocol"), job.status
    validation = job.result(value, "validation"), job.result(stderr, "validation"), ranks.get(job.choices)
    return [job.folder, *map(job.overrides.get, keys), job.metric, *numbers, *closing, *validation]


def _point(job: _Outcome, keys: list[str], part: str) -> comparisons.SweepPoint:
    value, stderr = (job.result(f"{job.metric}.{name}", part) for name in ("value", "stderr"))
    found = Estimate(math.nan if value is None else value, stderr or 0.0)
    return {key: job.overrides.get(key, "") for key in keys} or {"job": job.folder}, METRICS[job.metric].label, found
