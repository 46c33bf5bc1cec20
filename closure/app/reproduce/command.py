"""What `closure reproduce` does."""

import logging
import sys
from datetime import timedelta

from closure.app import checks
from closure.app.experiment import Experiment
from closure.app.reproduce import cost, figures, output, schedule
from closure.app.reproduce.plan import Job, Plan, blaming
from closure.app.reproduce.request import Request
from closure.app.reproduce.results import Results


def reproduce(request: Request) -> bool:
    """Returns whether every job ended."""
    logging.basicConfig(stream=sys.stdout, format="%(message)s", force=True)
    logging.getLogger("closure").setLevel(logging.INFO)
    checks.require_writable(request.output, "output")
    plan = Plan(request)
    for table in plan.tables:
        figures.check(table)
    pending = [] if request.report_only else [job for job in plan.jobs if not job.has_ended]
    for job in pending:
        with blaming(job.label):
            _check_and_estimate(job)
    if request.dry_run:
        for job in plan.jobs:
            state = _duration(job.seconds) if job in pending else "ended"
            print(f"{job.path.name}  {state:>18}  {job.label}")
    total, longest = sum(job.seconds for job in pending), max((job.seconds for job in pending), default=0)
    print(
        f"{len(pending)} of {len(plan.jobs)} runs to do: roughly {_duration(total)} on one core and "
        f"{_duration(max(longest, total / request.jobs))} with jobs={request.jobs}, besides generating data.",
        flush=True,
    )
    if request.dry_run:
        return True
    schedule.run_all(pending, request.jobs)
    for table in plan.tables:
        output.write_table(Results(plan, table))
    output.write_report(request.output)
    return not any(job.error for job in plan.jobs)


def _check_and_estimate(job: Job) -> None:
    # The weights that an evaluation will load do not exist yet.
    model = checks.checked_model(job.settings, will_train=False) if job.parent else Experiment(job.settings).model.cpu()
    job.seconds = cost.seconds(job.settings, model, will_train=not (job.parent or job.settings["weights"]))


def _duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
