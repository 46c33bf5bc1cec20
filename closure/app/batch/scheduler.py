"""Runs jobs on any of Hydra's launchers. Sweeps and tables differ only in the jobs that they bring."""

import copy
import logging
import sys
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, read_write

from closure.app.config.arguments import quoted
from closure.app.config.composition import bare_loader
from closure.app.config.schema import Config, Resolved
from closure.app.resolve import found_in
from closure.app.run.folder import LOCK, RunFolder
from closure.app.run.job import describe, record_failure, run_job
from closure.comparison.sweep_summary import JOB_FILE
from closure.errors import SetupError
from closure.files import write_stamped
from closure.processes import workers
from closure.processes.interrupts import handling, interruptible
from closure.reporting.progress import printing_log

logger = logging.getLogger(__name__)
SECONDS_TO_SAVE = 60


@dataclass(eq=False)
class Job:
    label: str
    config: Config
    path: Path
    parent: Job | None = None  # whose weights it takes
    record: dict[str, Any] | None = None  # kept beside the run, with the job's error
    size: float = 0.0  # of its work, in any unit
    error: str | None = None
    ended: Resolved | None = None  # the settings of its run, once `look` has found that complete

    def look(self) -> bool:
        """Whether the folder holds this job's finished run, from today's code and data."""
        self.ended = None
        with suppress(Exception):  # the job itself reports what is wrong with it
            if (not self.parent or self.parent.look()) and RunFolder(self.path).is_complete(self.config.figures):
                self.ended = found_in(self.path, self.config)
        return self.ended is not None

    def write_record(self) -> None:
        if self.record:
            with suppress(OSError):  # the failure may be that the disk is full
                self.path.mkdir(parents=True, exist_ok=True)
                write_stamped(self.path / JOB_FILE, self.record | {"error": self.error})


def run_all(jobs: Sequence[Job], whole: DictConfig, folder: Path) -> None:
    """The longest first, and an evaluation after the run that it evaluates. A job that fails gets its `error`."""
    waiting = sorted(jobs, key=lambda job: -job.size)
    for job in jobs:
        with suppress(Exception, SystemExit):  # reading the code now keeps later edits from the jobs that wait
            for call in job.config.own_calls:
                job.config.context.code.digest(str(call.target))

    def stop(*_: Any) -> None:
        # The launcher would kill its workers without waiting for them to save.
        for job in jobs if workers.stop_workers() else ():
            if job.path.is_dir():
                with suppress(Timeout), FileLock(job.path / LOCK, SECONDS_TO_SAVE):
                    pass
        raise KeyboardInterrupt

    try:
        while ready := [job for job in waiting if job.parent not in waiting]:
            waiting = [job for job in waiting if job not in ready]
            with handling(stop):
                for job, error in zip(ready, _launch(ready, whole, folder), strict=True):
                    job.error = error
    except KeyboardInterrupt:
        print(f"Interrupted. Repeat the command to go on in {folder}.", file=sys.stderr)
        raise
    except Exception as error:
        # Jobs keep their errors to themselves, so this is a worker that was killed or a queue that refused.
        reason = str(error).strip().split("\n")[0]
        raise SetupError(f"The launcher stopped: {reason} Repeat the command to go on in {folder}.") from None


def _launch(jobs: list[Job], whole: DictConfig, folder: Path) -> list[str | None]:
    whole, processes = copy.deepcopy(whole), 1
    with read_write(whole.hydra):
        whole.hydra.sweep.dir, whole.hydra.overrides.hydra, whole.hydra.job.config_name = str(folder), [], None
        if count := whole.hydra.launcher.get("n_jobs"):
            processes = min(len(jobs), count if count > 0 else max(1, workers.cores() + 1 + count))
            whole.hydra.launcher.n_jobs = processes
    threads = whole.hydra.launcher.get("cpus_per_task")

    def task(_: DictConfig) -> str | None:
        if threads:
            torch.set_num_threads(threads)
        with workers.working(processes) if workers.is_worker() else nullcontext(), printing_log(), interruptible():
            return _attempt(jobs[HydraConfig.get().job.num])

    # Each job has its config already, so Hydra composes an empty one, and makes no folder or log of its own.
    empty = [
        f"hydra.sweep.dir={quoted(folder)}",
        "hydra.sweep.subdir=.",
        "hydra.output_subdir=null",
        "hydra/job_logging=none",
    ]
    context = HydraContext(bare_loader(), Callbacks())
    launcher = Plugins.instance().instantiate_launcher(context, task, whole)
    return [result.return_value for result in launcher.launch([empty] * len(jobs), 0)]


def _attempt(job: Job) -> str | None:
    started = time.monotonic()
    logger.info("Starting %s in %s", job.label, job.path)
    try:
        if job.parent and job.parent.error:
            raise SetupError(f"It takes the weights of {job.parent.label}, which failed.")
        status = run_job(job.config, job.path, reuse=True)["status"]
        logger.info("%s %s after %.0f s.", job.label, status, time.monotonic() - started)
    except (Exception, SystemExit) as error:
        job.error = describe(error)
        logger.error("%s failed: %s", job.label, job.error)
        # A failure to start says nothing about a run that is already there.
        if not (RunFolder(job.path).has_run() or RunFolder(job.path).foreign_files()):
            record_failure(job.path, error, {"status": "failed"})
    finally:
        job.write_record()  # an earlier run that was moved aside took the first with it
    return job.error
