"""A sweep: one job for each combination of the values that the arguments list, or for those that a search chooses."""

import itertools
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from hydra.core.override_parser.types import Glob
from omegaconf import DictConfig, OmegaConf

from closure.app.batch import search
from closure.app.batch.scheduler import Job, run_all
from closure.app.build.targets import section
from closure.app.config.arguments import INCIDENTAL_KEYS, Argument, parse
from closure.app.config.choices import require_effect
from closure.app.config.composition import Composer
from closure.app.config.request import requested
from closure.app.config.schema import AUTO
from closure.comparison.sweep_summary import (
    JOB_FILE,
    SUMMARY_FILES,
    SWEEP_FILE,
    job_files,
    ranking_in,
    summarise,
    without_seed,
)
from closure.comparison.tasks import Ranking
from closure.errors import SetupError
from closure.files import digest, is_stamped, plain_name, write_stamped
from closure.resources import require_writable


def combinations(composer: Composer, arguments: list[Argument]) -> list[list[Argument]]:
    """In Hydra's order, in which a later argument takes the place of an earlier one with its key."""
    distinct = {argument.text.partition("=")[0]: argument for argument in arguments}
    choices = [
        parse(f"{key}={x}" for x in _values(composer, argument)) if argument.swept else [argument]
        for key, argument in distinct.items()
    ]
    return [list(combination) for combination in itertools.product(*choices)]


def _values(composer: Composer, swept: Argument) -> list[str]:
    values = swept.value.filter(composer.options(swept.key)) if isinstance(swept.value, Glob) else swept.value
    if search.is_range(swept):
        raise SetupError(f"{swept.text} is a range, which needs a search. Add hydra/sweeper=optuna, or list values.")
    if not (isinstance(values, list) and values):
        raise SetupError(f"{swept.text} lists no values. Give them with commas, or as range(FIRST,STOP).")
    return values


def _default_name(arguments: list[Argument]) -> str:
    """The same whenever the command is repeated, also with another launcher or device."""
    defining = [
        x.text
        for x in arguments
        if x.swept
        or (x.key.startswith(("hydra.sweeper", "hydra/sweeper")) and x.key != "hydra.sweeper.n_trials")
        or not (x.key.startswith("hydra") or x.key in INCIDENTAL_KEYS)
    ]
    named = {argument.key: argument.value for argument in arguments if not argument.swept}
    return f"{plain_name(named.get('name') or named.get('experiment') or 'sweeps')}/sweep_{digest(defining)}"


def sweep(composer: Composer, arguments: list[Argument]) -> bool:
    """Returns whether every job ended."""
    if any(argument.key == "resume" for argument in arguments):
        raise SetupError("resume= takes one folder. To continue a sweep, repeat its command.")
    name = _default_name(arguments)
    whole = requested(composer, combinations(composer, [search.ends(x) for x in arguments])[0]).whole
    folder = Path(f"outputs/{name}" if whole.hydra.sweep.dir == AUTO else whole.hydra.sweep.dir).expanduser()
    arguments = [*parse(f"{key}={x}" for key, x in (whole.hydra.sweeper.get("params") or {}).items()), *arguments]
    plan = _Plan(composer, arguments, folder, name)
    if whole.hydra.runtime.choices["hydra/sweeper"] == "optuna":
        _search(plan, whole)
    else:
        run_all(plan.add(combinations(composer, arguments)), whole, folder)
    return summarise(folder)


@dataclass
class _Plan:
    """The jobs of a sweep so far, by the text of their arguments."""

    composer: Composer
    arguments: list[Argument]
    folder: Path
    name: str
    jobs: dict[tuple[str, ...], Job] = field(default_factory=dict)

    def job(self, number: int, chosen: list[Argument]) -> Job:
        config, own = requested(self.composer, [*chosen, *parse([f"hydra.job.num={number}"])])
        swept = {argument.key for argument in self.arguments if argument.swept}
        label = " ".join([f"job {number}", *(x.text for x in chosen if x.key in swept)])
        record = {"number": number, "overrides": _overrides(chosen)}
        return Job(label, config, self.folder / str(own.hydra.sweep.subdir), record=record)

    def add(self, choices: list[list[Argument]], is_checked: bool = False) -> list[Job]:
        """Records the jobs that are new, and returns those of them that have yet to run."""
        is_first, new = not self.jobs, []
        for chosen in choices:
            if (key := tuple(argument.text for argument in chosen)) not in self.jobs:
                new.append(self.jobs.setdefault(key, self.job(len(self.jobs), chosen)))
        if not is_checked:
            require_effect(self.arguments, [job.config for job in new])
        if len({job.path for job in self.jobs.values()}) < len(self.jobs):
            raise SetupError(
                "hydra.sweep.subdir gives two jobs the same folder. Leave it out, or name every swept key in it."
            )
        self._record(new, is_first)
        return [job for job in new if not job.look()]

    def _record(self, jobs: list[Job], is_first: bool) -> None:
        """A folder that held other jobs keeps their runs, but those no longer count as jobs of this sweep."""
        folder = self.folder
        require_writable(folder, "hydra.sweep.dir")
        written = [] if is_stamped(folder / SWEEP_FILE) else [folder / name for name in (*SUMMARY_FILES, SWEEP_FILE)]
        taken = [path for path in written if path.exists()]
        taken += [path for job in jobs if (path := job.path / JOB_FILE).exists() and not is_stamped(path)]
        if taken:
            raise SetupError(f"A sweep would overwrite {', '.join(map(str, taken))}. Choose another folder.")
        for path in job_files(folder) if is_first else ():
            path.unlink()
        folder.mkdir(parents=True, exist_ok=True)
        write_stamped(folder / SWEEP_FILE, {"name": self.name})
        for job in jobs:
            job.write_record()


def _overrides(chosen: list[Argument]) -> dict[str, str]:
    return {x.key: x.text.partition("=")[2] for x in chosen if not x.key.startswith("hydra")}


def _search(plan: _Plan, whole: DictConfig) -> None:
    def score(trial: list[Argument]) -> Ranking:
        ranked = ranking_in(plan.folder)
        if ranked.obstacle and any(job.error is None for job in plan.jobs.values()):
            raise SetupError(f"The trials cannot be ranked, since {ranked.obstacle}. Search other keys than those.")
        own = without_seed(_overrides(trial))
        return ranked._replace(scores={key: value for key, value in ranked.scores.items() if key == own})

    composer, arguments = plan.composer, [*{x.text.partition("=")[0]: x for x in plan.arguments}.values()]
    with section("hydra.sweeper", search.Search.model_fields):
        settings = search.Search.checked(OmegaConf.to_container(whole.hydra.sweeper))
    # Every value and every end of a range is tried once, without running it.
    columns = [_values(composer, search.ends(x)) if x.swept else [] for x in arguments]
    turns = (
        [
            search.fixed(x, values[turn % len(values)]) if values else x
            for x, values in zip(arguments, columns, strict=True)
        ]
        for turn in range(max(map(len, columns)))
    )
    require_effect(arguments, [plan.job(0, chosen).config for chosen in turns])
    for trials in search.rounds(settings, arguments, partial(_values, composer), score):
        choices = [chosen for trial in trials for chosen in combinations(composer, trial)]
        run_all(plan.add(choices, is_checked=True), whole, plan.folder)
