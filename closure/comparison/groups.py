"""Runs as models: those that differ only in their seed form a group, and groups with one test set a contest."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from closure.comparison.tasks import Details, unlike
from closure.errors import SetupError
from closure.keys import Plain, is_within, lookup

UNCLOSED, LONGEST_VALUE = "no network", 32
# By these, runs that stored no description of their test forecasts are known to share them.
OF_THE_TEST = ("data", "evaluation", "reduction", "pde.cells", "pde.domain_extent", "pde.subgrid", "units.scale")
NOT_OF_THE_TEST = (
    *("data.train", "data.validation", "data.shifts", "data.digest", "data.condition_axes"),
    *("evaluation.diagnostics", "evaluation.long_run_steps"),
)


@dataclass(frozen=True)
class Run:
    """`settings` has each dotted key that decides its results but the seed, and `typed` those that the user gave."""

    folder: Path
    seed: tuple[int, ...]  # its own, and those of the runs that it was fine-tuned from
    settings: Plain
    typed: dict[str, str]
    metrics: Plain
    scores: Plain
    diagnostics: Plain


@dataclass
class Group:
    """The seeds of one model. The unclosed model is the `part` "baseline" of a run."""

    label: str
    runs: list[Run]
    part: str = "test"

    @property
    def details(self) -> list[Details]:
        return [run.scores[self.part] for run in self.runs]

    @property
    def is_trained(self) -> bool:
        return self.part == "test"

    def found(self, key: str) -> list[Any]:
        """A key of this model's summary in metrics.json, for each seed."""
        return [lookup(run.metrics[self.part], key) for run in self.runs]


def contests(runs: Sequence[Run]) -> list[list[Group]]:
    """The labelled groups on each test set, each followed by its unclosed models."""
    groups: list[Group] = []
    for run in sorted(runs, key=lambda run: run.seed):
        same = next((x for x in groups if x.runs[0].settings == run.settings and not difference(x.runs[0], run)), None)
        if same is None:
            groups.append(Group("", [run]))
        elif (twin := same.runs[-1]).seed != run.seed:
            same.runs.append(run)
        elif not _scores_agree(twin.scores["test"], run.scores["test"]):
            raise SetupError(
                f"{twin.folder} and {run.folder} have the same settings and seed, but other scores. Leave one out."
            )
    groups.sort(key=lambda group: min(map(runs.index, group.runs)))
    for group, label in zip(groups, _labels([group.runs[0] for group in groups]), strict=True):
        group.label = label
    found: list[list[Group]] = []
    for group in groups:
        contest = next((x for x in found if not difference(x[0].runs[0], group.runs[0])), None)
        found.append([group]) if contest is None else contest.append(group)
    return [[*contest, *_unclosed(contest)] for contest in found]


def difference(first: Run, second: Run) -> str:
    """What keeps the test scores of two runs from being paired. Empty if nothing does."""
    ours, theirs = first.scores["test"], second.scores["test"]
    if "task" in ours and "task" in theirs:
        return unlike(ours, theirs)
    keys = [x for x in _differing([first, second]) if is_within(x, OF_THE_TEST) and not is_within(x, NOT_OF_THE_TEST)]
    digests = {run.settings["data.digest"] for run in (first, second)} - {None}
    return keys[0] if keys else "the trajectories" * (len(digests) > 1)


def _scores_agree(first: Details, second: Details) -> bool:
    ours, theirs = (np.array(x["mse"], float) for x in (first, second))
    return np.allclose(ours, theirs, rtol=1e-2, atol=0, equal_nan=True)


def _differing(runs: Sequence[Run]) -> list[str]:
    values = [run.settings for run in runs]
    keys = dict.fromkeys(key for each in values for key in each)
    return [key for key in keys if any(each.get(key) != values[0].get(key) for each in values)]


def _labels(runs: Sequence[Run]) -> list[str]:
    """The names, or else as few settings as tell the runs apart: what the user typed first, and as it was typed."""
    names = [str(run.settings["name"]) for run in runs]
    if len(set(names)) == len(runs):
        return names
    typed = dict.fromkeys(key for run in runs for key in run.typed)
    groups = [key for key in typed if key not in runs[0].settings and len({run.typed.get(key) for run in runs}) > 1]
    others = sorted(_differing(runs), key=lambda key: (key not in typed, key.endswith("digest")))
    parts: list[dict[str, str]] = [{} for _ in runs]
    for key in (*["init"] * ("init" in others), *groups, *others):
        for indices in _alike(parts):
            if any(is_within(x, [key]) for x in _differing([runs[index] for index in indices])):
                for index in indices:
                    if (value := runs[index].typed.get(key, runs[index].settings.get(key))) is not None:
                        parts[index][key] = str(value)[-LONGEST_VALUE:]
    for index in (index for indices in _alike(parts) for index in indices):
        parts[index]["in"] = str(runs[index].folder)
    if all(len(own) == 1 and own.keys() == parts[0].keys() <= {*groups} for own in parts):
        return [value for own in parts for value in own.values()]
    words = ([f"{key} {value}".replace("=", " ") for key, value in own.items()] for own in parts)
    return [", ".join(own) or name for own, name in zip(words, names, strict=True)]


def _alike(parts: list[dict[str, str]]) -> list[list[int]]:
    sets = {tuple(index for index, other in enumerate(parts) if other == words) for words in parts}
    return [list(indices) for indices in sorted(sets) if len(indices) > 1]


def _unclosed(contest: list[Group]) -> list[Group]:
    """Models with other coarse equations or solvers each have their own."""
    found: list[Group] = []
    with_baseline = (group for group in contest if "baseline" in group.runs[0].scores)
    for group in sorted(with_baseline, key=lambda group: -len(group.runs[0].diagnostics.get("baseline", ()))):
        if not any(_has_same_baseline(known.runs[0], group.runs[0]) for known in found):
            found.append(Group(f"{UNCLOSED}, as for {group.label}", group.runs[:1], "baseline"))
    return [Group(UNCLOSED, found[0].runs, "baseline")] if len(found) == 1 else found


def _has_same_baseline(first: Run, second: Run) -> bool:
    return not any(is_within(key, ["pde", "solver"]) for key in _differing([first, second]))
