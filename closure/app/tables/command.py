"""What `closure reproduce` does."""

from datetime import timedelta
from pathlib import Path

from closure.app.batch.scheduler import Job, run_all
from closure.app.build import checks
from closure.app.config.arguments import INCIDENTAL_KEYS, Argument, parse
from closure.app.config.choices import require_effect
from closure.app.config.messages import explaining
from closure.app.config.schema import Resolved
from closure.app.resolve import outline
from closure.app.resolve.pending import provisional
from closure.app.run import author_weights
from closure.app.tables import cost, figures
from closure.app.tables.options import Options
from closure.app.tables.plan import Plan
from closure.comparison import output
from closure.errors import SetupError
from closure.keys import Plain
from closure.models import Model
from closure.processes import workers
from closure.resources import require_writable


def reproduce(arguments: list[Argument], config_dir: Path | None) -> bool:
    """Returns whether every job ended."""
    options, overrides = _read(arguments)
    require_writable(options.folder, "output")
    processes = options.jobs or workers.cores()
    has_launcher = any(argument.key == "hydra/launcher" for argument in overrides)
    launcher = [] if has_launcher else ["hydra/launcher=parallel", f"hydra.launcher.n_jobs={processes}"]
    plan = Plan(options, [x for x in overrides if not x.key.startswith("hydra")], config_dir)
    whole = plan.composer([*parse(launcher), *(x for x in overrides if x.key.startswith("hydra"))]).whole
    for table in plan.tables:
        figures.check(table)
    require_effect(overrides, [job.config for job in plan.jobs])
    pending = [job for job in plan.jobs if not job.look() and not options.report_only]
    seconds: dict[Job, float] = {}
    for job in pending:
        with explaining(f" (In the run {job.label}.)"):
            settings, model = _checked(job, is_remote="partition" in whole.hydra.launcher)
            job.size = cost.size(settings, model)
            if options.dry_run:
                seconds[job] = cost.seconds(settings, model)
    count = f"{len(pending)} of {len(plan.jobs)} runs to do"
    if options.dry_run:
        for job in plan.jobs:
            print(f"{job.path.name}  {_duration(seconds[job]) if job in pending else 'ended':>18}  {job.label}")
        total, longest = sum(seconds.values()), max(seconds.values(), default=0)
        shared = f" and {_duration(max(longest, total / processes))} with jobs={processes}" * (not has_launcher)
        print(f"{count}: roughly {_duration(total)} on one core{shared}, besides generating data.")
        return True
    print(f"{count}. With dry_run=true, this command estimates their time.", flush=True)
    run_all(pending, whole, options.folder)
    for job in pending:
        job.look()
    changes = [argument.text for argument in plan.overrides if argument.key not in INCIDENTAL_KEYS]
    for table in plan.tables:
        results, folder, seeds = plan.results(table), options.folder / table.name, options.seeds or table.seeds
        trained = f"protocol {options.protocol}" + f", {seeds} seeds" * (seeds > 1)
        protocol = "protocol thesis, the author's weights" if options.weights else trained
        output.write_table(results, folder, protocol, changes, figures.draw(results, folder))
    output.write_report(options.folder)
    return not any(job.error for job in plan.jobs)


def _read(arguments: list[Argument]) -> tuple[Options, list[Argument]]:
    """The command's own options, and the overrides for every run."""
    values, overrides = {}, []
    for argument in arguments:
        key = "output" if argument.key in ("hydra.run.dir", "hydra.sweep.dir") else argument.key
        if argument.swept and key != "table":
            raise SetupError(f"reproduce takes one value for {key}. Use seeds=N, or sweep with: closure train -m")
        if key in ("run", "resume"):
            raise SetupError(f"reproduce takes no {key}=. Repeat the command to go on.")
        if key in Options.model_fields:
            values[key] = (
                [x.value for x in parse(f"table={x}" for x in argument.value)] if argument.swept else argument.value
            )
        else:
            overrides.append(argument)
    options = Options.checked(values)
    if options.weights and (options.seeds or 1) > 1:
        raise SetupError("The author published one set of weights for each model, so leave out seeds= or weights=.")
    return options, overrides


def _checked(job: Job, is_remote: bool) -> tuple[Resolved, Model]:
    # The machine that submits to a cluster need not have its GPUs.
    changes: Plain = {"device": "cpu"} if is_remote else {}
    changes |= {"init": None} if job.parent else {}  # which may not have been trained yet
    settings = provisional(outline(job.config.replacing(changes), []))
    model = checks.checked_model(settings)
    if settings.weights:
        author_weights.load_into(model, settings)
    return settings, model


def _duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
