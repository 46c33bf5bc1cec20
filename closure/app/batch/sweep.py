"""A sweep: one job for each combination of the values that the arguments list."""

import itertools
from pathlib import Path

from hydra.core.override_parser.types import Glob

from closure.app.batch.scheduler import Job, run_all
from closure.app.config.arguments import INCIDENTAL_KEYS, Argument, parse
from closure.app.config.choices import require_effect
from closure.app.config.composition import Composer
from closure.app.config.request import requested
from closure.app.config.schema import AUTO
from closure.comparison.sweep_summary import JOB_FILE, SUMMARY_FILES, SWEEP_FILE, job_files, summarise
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
    if not (isinstance(values, list) and values):
        raise SetupError(f"{swept.text} lists no values. Give them with commas, or as range(FIRST,STOP).")
    return values


def _default_name(arguments: list[Argument]) -> str:
    """The same whenever the command is repeated, also with another launcher or device."""
    defining = [
        x.text
        for x in arguments
        if x.swept or x.key.startswith("hydra.sweeper") or not (x.key.startswith("hydra") or x.key in INCIDENTAL_KEYS)
    ]
    named = {argument.key: argument.value for argument in arguments if not argument.swept}
    return f"{plain_name(named.get('name') or named.get('experiment') or 'sweeps')}/sweep_{digest(defining)}"


def sweep(composer: Composer, arguments: list[Argument]) -> bool:
    """Returns whether every job ended."""
    if any(argument.key == "resume" for argument in arguments):
        raise SetupError("resume= takes one folder. To continue a sweep, repeat its command.")
    name, whole = _default_name(arguments), requested(composer, combinations(composer, arguments)[0]).whole
    folder = Path(f"outputs/{name}" if whole.hydra.sweep.dir == AUTO else whole.hydra.sweep.dir).expanduser()
    arguments = [*parse(f"{key}={x}" for key, x in (whole.hydra.sweeper.get("params") or {}).items()), *arguments]
    jobs, swept = [], {argument.key for argument in arguments if argument.swept}
    for number, chosen in enumerate(combinations(composer, arguments)):
        config, own = requested(composer, [*chosen, *parse([f"hydra.job.num={number}"])])
        overrides = {x.key: x.text.partition("=")[2] for x in chosen if not x.key.startswith("hydra")}
        label = " ".join([f"job {number}", *(x.text for x in chosen if x.key in swept)])
        record = {"number": number, "overrides": overrides}
        jobs.append(Job(label, config, folder / str(own.hydra.sweep.subdir), record=record))
    require_effect(arguments, [job.config for job in jobs])
    if len({job.path for job in jobs}) < len(jobs):
        raise SetupError(
            "hydra.sweep.subdir gives two jobs the same folder. Leave it out, or name every swept key in it."
        )
    _begin(folder, name, jobs)
    run_all([job for job in jobs if not job.look()], whole, folder)
    return summarise(folder)


def _begin(folder: Path, name: str, jobs: list[Job]) -> None:
    """A folder that held other jobs keeps their runs, but those no longer count as jobs of this sweep."""
    require_writable(folder, "hydra.sweep.dir")
    written = [] if is_stamped(folder / SWEEP_FILE) else [folder / name for name in (*SUMMARY_FILES, SWEEP_FILE)]
    taken = [path for path in written if path.exists()]
    taken += [path for job in jobs if (path := job.path / JOB_FILE).exists() and not is_stamped(path)]
    if taken:
        raise SetupError(f"A sweep would overwrite {', '.join(map(str, taken))}. Choose another folder.")
    for path in job_files(folder):
        path.unlink()
    folder.mkdir(parents=True, exist_ok=True)
    write_stamped(folder / SWEEP_FILE, {"name": name})
    for job in jobs:
        job.write_record()
