"""A search: Optuna chooses among the swept values by the validation scores of the trials so far.

Only the runs are stored. The sampler is seeded, so a repeated command chooses the same trials and finds them done.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from hydra.core.override_parser.types import IntervalSweep

from closure.app.config.arguments import Argument, parse
from closure.app.config.schema import Count, Whole
from closure.app.config.section import Section
from closure.comparison.tasks import Ranking
from closure.errors import SetupError
from closure.metrics import METRICS

DIGITS = 4  # of a value from a range, so that it can be typed again
Values = Callable[[Argument], list[str]]


class Search(Section, extra="ignore"):
    n_trials: Count
    n_jobs: Count
    seed: Whole


def is_range(argument: Argument) -> bool:
    return isinstance(argument.value, IntervalSweep)


def fixed(argument: Argument, value: object) -> Argument:
    (chosen,) = parse([f"{argument.text.partition('=')[0]}={value}"])
    return chosen


def ends(argument: Argument) -> Argument:
    """A range as a sweep over its two ends, which can be checked before any trial runs."""
    return fixed(argument, f"{argument.value.start!r},{argument.value.end!r}") if is_range(argument) else argument


def rounds(
    search: Search, arguments: Sequence[Argument], values: Values, score: Callable[[list[Argument]], Ranking]
) -> Iterator[list[list[Argument]]]:
    """The arguments of each trial, a round at a time. Seeds stay swept, and `score` ranks a trial once it has run."""
    try:
        import optuna
    except ImportError:
        raise SetupError('A search needs Optuna. In the folder of closure, run: pip install -e ".[optuna]"') from None

    if not (searched := [x for x in arguments if x.swept and x.key != "seed"]):
        raise SetupError("Give the search a list or a range, such as 'training.learning_rate=interval(0.001,0.02)'.")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=search.seed, n_startup_trials=5)
    study = optuna.create_study(sampler=sampler, direction="maximize")
    for first in range(0, search.n_trials, search.n_jobs):
        trials = [study.ask() for _ in range(first, min(first + search.n_jobs, search.n_trials))]
        chosen = [
            [fixed(x, _suggested(trial, x, values)) if x in searched else x for x in arguments] for trial in trials
        ]
        yield chosen
        for trial, own in zip(trials, chosen, strict=True):
            ranked = score(own)
            merits = [METRICS[ranked.metric].sign * estimate.value for estimate in ranked.scores.values()]
            # A trial that failed or diverged is the worst, so that the search turns away from it.
            study.tell(trial, next(filter(math.isfinite, merits), -math.inf))


def _suggested(trial: Any, argument: Argument, values: Values) -> object:
    if not is_range(argument):
        return trial.suggest_categorical(argument.key, values(argument))
    low, high, is_log = argument.value.start, argument.value.end, "log" in argument.value.tags
    if not low < high or (is_log and low <= 0):
        raise SetupError(f"{argument.text} must run from a lower end to a higher one{', both above 0' * is_log}.")
    if isinstance(low, int):
        return trial.suggest_int(argument.key, low, high, log=is_log)
    return min(high, max(low, float(f"{trial.suggest_float(argument.key, low, high, log=is_log):.{DIGITS}g}")))
