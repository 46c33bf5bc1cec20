"""The tables that compare the models on one test set."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from closure.comparison.groups import Group
from closure.comparison.tasks import Ranking, by_seed, mean_over, metrics_of, ranking
from closure.keys import leaves, lookup
from closure.metrics import METRICS
from closure.reporting.estimates import Estimate, over_seeds, paired_difference, verdict
from closure.reporting.text_tables import TextTable

SCALES_AGREE = 0.05
VERDICTS = {"supported": "better", "contradicted": "worse", "undecided": "undecided"}
SCORES_HEADER = ("model", "seeds", "quantity", "value", "stderr", "sd_over_seeds")
DIFFERENCES_HEADER = ("model", "against", "quantity", "difference", "stderr", "low_95", "high_95", "verdict")


class Column(NamedTuple):
    """A value for each model that has one. A count is an `int`, and `marks` go before the text of some models."""

    label: str
    values: dict[str, Estimate | int]
    marks: dict[str, str] = {}  # noqa: RUF012, since it is never changed

    def text(self, model: str) -> str:
        value = self.values.get(model)
        if not isinstance(value, Estimate):
            return "" if value is None else f"{value:,}"
        return self.marks.get(model, "") + value.rounded()


class Contest:
    """Differences are taken from the model called `against`, which by default is the one that validates best."""

    def __init__(self, groups: list[Group], against: str | None = None) -> None:
        self.groups, self.like = groups, groups[0].details[0]
        self.trained = [group for group in groups if group.is_trained]
        self.metrics, self.trajectories = metrics_of(self.like), len(self.like["mse"])
        self.ranked: Ranking = ranking(
            {x.label: [run.scores.get("validation") for run in x.runs] for x in self.trained}
        )
        labels = [group.label for group in groups]
        self.against = groups[labels.index(against if against in labels else next(iter(self.ranked.scores), labels[0]))]
        self.columns, self.further = [*self._main_columns()], [x for x in self._further_columns() if x.values]

    @property
    def has_one_scale(self) -> bool:
        """Spectra of several fields are sums in each run's own standard units, and cannot be converted."""
        scales = [lookup(details, "task.scale") or 1 for group in self.groups for details in group.details]
        return all(np.allclose(scale, scales[0], rtol=SCALES_AGREE, atol=0) for scale in scales)

    def heading(self, metric: str) -> str:
        is_relative = metric == "rmse" and self.groups[0].found("relative")[0]
        unit = "Lyapunov times" if metric == "vpt" else "standard units" if is_relative else ""
        return METRICS[metric].label + f" ({unit})" * bool(unit)

    def _values(self, group: Group, metric: str) -> np.ndarray:
        return by_seed(group.details, metric, self.like)

    def _stored(self, label: str, found: dict[str, list[Any]]) -> Column:
        """From a number or a value with its error for each seed, in which null is a number that was not finite."""
        values: dict[str, Estimate | int] = {}
        for model, seeds in found.items():
            if all(isinstance(x, int | float) or (isinstance(x, dict) and "value" in x) for x in seeds):
                pairs = [(x["value"], x.get("stderr")) if isinstance(x, dict) else (x, None) for x in seeds]
                means, stderrs = np.array(pairs, float).T
                is_count = all(isinstance(x, int) and x == seeds[0] for x in seeds)
                values[model] = (
                    seeds[0] if is_count else over_seeds(means.tolist(), stderrs.tolist(), self.trajectories)
                )
        return Column(label, values)

    def _of_runs(self, label: str, key: str) -> Column:
        return self._stored(label, {x.label: [lookup(run.metrics, key) for run in x.runs] for x in self.trained})

    def _main_columns(self) -> Iterator[Column]:
        yield Column("Seeds", {group.label: len(group.runs) for group in self.trained})
        yield self._of_runs("Parameters", "parameters")
        if self.ranked.scores:
            yield Column(f"Validation {self.heading(self.ranked.metric)}", dict(self.ranked.scores))
        for metric in self.metrics:
            column = self._stored(f"Test {self.heading(metric)}", {x.label: x.found(metric) for x in self.groups})
            if metric == "rmse":
                column.values.update({group.label: mean_over(self._values(group, metric)) for group in self.groups})
            key = "censored" if metric == "vpt" else f"{metric}.censored"
            yield column._replace(marks={group.label: "≥ " for group in self.groups if any(group.found(key))})
        kinds = {group.label: group.runs[0].metrics.get("a_priori") or {} for group in self.trained}
        marks = {x: "† " * (own.get("kind") == "step") + "‡ " * own.get("is_whole_rate", 0) for x, own in kinds.items()}
        for label, key in (("A priori correlation", "correlation"), ("A priori R²", "r2")):
            if (column := self._of_runs(label, f"a_priori.{key}")).values:
                yield column._replace(marks=marks)
        if any(counts := {group.label: sum(group.found("diverged")) for group in self.groups}.values()):
            yield Column("Diverged forecasts", dict(zip((x.label for x in self.groups), counts, strict=True)))

    def _further_columns(self) -> Iterator[Column]:
        fields = self.groups[0].found("fields")[0] or {}
        for name in fields if len(fields) > 1 else ():
            found = {x.label: [(own or {}).get(name, {}).get("rmse") for own in x.found("fields")] for x in self.groups}
            yield self._stored(f"Test RMSE of {name}", found)
        backscatter = lookup(self.trained[0].runs[0].metrics, "a_priori.backscatter")
        for quantity in backscatter if backscatter and self.has_one_scale else ():
            for term in ("learned", "exact"):
                label = f"Share of {quantity} backscatter, {term} term"
                yield self._of_runs(label, f"a_priori.backscatter.{quantity}.{term}")
        results = {
            x.label: [run.diagnostics if x.is_trained else run.diagnostics.get("baseline", {}) for run in x.runs]
            for x in self.groups
        }
        keys = (key for seeds in results.values() for key in leaves(seeds[0]) if not key.endswith(".stderr"))
        for key in dict.fromkeys(key.removesuffix(".value") for key in keys):
            if key != "format" and not key.startswith("baseline."):
                yield self._stored(key, {model: [lookup(x, key) for x in seeds] for model, seeds in results.items()})
        yield self._of_runs("Training time (s)", "seconds.training")

    def _differences(self) -> Iterator[tuple[Group, Group, str, Estimate, str]]:
        """Each model against the chosen one, and then against its unclosed model if there is only one."""
        unclosed = [group for group in self.groups if not group.is_trained]
        for other in [self.against, *(x for x in unclosed if len(unclosed) == 1 and x is not self.against)]:
            for group in (x for x in self.trained if x is not other):
                for metric in self.metrics:
                    found = paired_difference(self._values(group, metric), self._values(other, metric))
                    judged = VERDICTS[verdict(found, metric, None)] if math.isfinite(found.value) else "diverged"
                    yield group, other, metric, found, judged

    def scores_table(self) -> TextTable:
        rows = [[group.label, *(column.text(group.label) for column in self.columns)] for group in self.groups]
        marks = "".join(mark for column in self.columns for mark in column.marks.values())
        notes = [f"Means ± standard error, over {self.trajectories} test trajectories and over the seeds."]
        if any(column.label.startswith("A priori") for column in self.columns):
            notes += ["A priori scores compare the learned term with the exact one, on the validation data."]
        notes += ["† Both terms are taken over one snapshot interval."] * ("† " in marks)
        notes += ["‡ The model has no coarse equation, so its term is the whole rate of change."] * ("‡ " in marks)
        notes += ["≥ Some forecasts stayed accurate to their end, so this is a lower bound."] * ("≥ " in marks)
        notes += ["A dash stands where a forecast diverged."] * (self.columns[-1].label == "Diverged forecasts")
        notes += [f"Validation scores are left out, since {self.ranked.obstacle}."] * bool(self.ranked.obstacle)
        failed = [x.label for x in self.trained if any(run.metrics["status"] == "diverged" for run in x.runs)]
        notes += [f"Training diverged for a seed of {label}, whose best weights are scored." for label in failed]
        return TextTable("Scores", ["Model", *(column.label for column in self.columns)], rows, notes)

    def differences_table(self) -> TextTable:
        rows = []
        for group, other, metric, found, judged in self._differences():
            interval = " to ".join(Estimate(end).rounded() for end in found.interval) * math.isfinite(found.stderr)
            rows.append([group.label, other.label, self.heading(metric), found.rounded(), interval, judged])
        note = (
            "Differences are taken on the same test trajectories. A model is better or worse only if the whole 95% "
            "interval says so. With one seed, the interval covers the choice of trajectories alone."
        )
        header = ["Model", "Against", "Score", "Difference", "95% interval", "Verdict"]
        return TextTable("Paired differences", header, rows, [note])

    def further_table(self) -> TextTable:
        rows = [[column.label, *(column.text(group.label) for group in self.groups)] for column in self.further]
        return TextTable("Further measurements", ["", *(group.label for group in self.groups)], rows)

    def scores_records(self) -> Iterator[Sequence[object]]:
        for group in self.groups:
            for column in (x for x in (*self.columns[1:], *self.further) if group.label in x.values):
                value = column.values[group.label]
                numbers = (
                    (value.value, value.stderr, value.spread) if isinstance(value, Estimate) else (value, None, None)
                )
                yield group.label, len(group.runs), column.label, *map(_finite, numbers)

    def differences_records(self) -> Iterator[Sequence[object]]:
        for group, other, metric, found, judged in self._differences():
            numbers = map(_finite, (found.value, found.stderr, *found.interval))
            yield group.label, other.label, self.heading(metric), *numbers, judged


def _finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None
