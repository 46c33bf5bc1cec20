"""Runs jobs on worker processes: the longest first, and an evaluation after the run that it evaluates."""

import logging
import multiprocessing
import time
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

from closure.app import workers
from closure.app.interrupts import terminate_as_interrupt
from closure.app.jobs import try_job
from closure.app.reproduce.plan import Job
from closure.app.settings import Settings

logger = logging.getLogger(__name__)


def run_all(jobs: list[Job], processes: int) -> None:
    """A job that fails gets its `error`, and the others go on."""
    queue, processes = _Queue(jobs), min(processes, len(jobs))
    with terminate_as_interrupt():
        if processes > 1:
            _run_in_parallel(queue, processes)
        while job := queue.take():
            queue.finish(job, try_job(job.settings, job.path))


class _Queue:
    def __init__(self, jobs: list[Job]) -> None:
        self.total, self.waiting = len(jobs), sorted(jobs, key=lambda job: -job.seconds)
        self.started: dict[Job, float] = {}

    def take(self) -> Job | None:
        job = next((job for job in self.waiting if job.parent not in (*self.waiting, *self.started)), None)
        if job:
            self.waiting.remove(job)
            self.started[job] = time.monotonic()
            if job.parent and job.parent.error:
                self.finish(job, {"status": "failed", "error": f"It evaluates {job.parent.label}, which failed."})
                return self.take()
            logger.info("Starting %s in %s", job.label, job.path)
        return job

    def finish(self, job: Job, metrics: dict[str, Any]) -> None:
        seconds, job.error = time.monotonic() - self.started.pop(job), metrics.get("error")
        ended = self.total - len(self.waiting) - len(self.started)
        reason = f": {job.error}" if job.error else ""
        logger.info("[%d/%d] %s %s after %.0f s%s", ended, self.total, job.label, metrics["status"], seconds, reason)


def _run_in_parallel(queue: _Queue, processes: int) -> None:
    # A pool of one for each worker: a worker that is killed then takes only its own job with it.
    def new_pool() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    idle = [new_pool() for _ in range(processes)]
    running: dict[Future[dict[str, Any]], tuple[Job, ProcessPoolExecutor]] = {}
    try:
        while queue.waiting or running:
            while idle and (job := queue.take()):
                pool = idle.pop()
                running[pool.submit(_work, job.settings, job.path, processes)] = job, pool
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, pool = running.pop(future)
                if isinstance(future.exception(), BrokenProcessPool):
                    idle.append(new_pool())
                    queue.finish(job, {"status": "failed", "error": "Its process was killed, perhaps for memory."})
                else:
                    idle.append(pool)
                    queue.finish(job, future.result())
    except BaseException:
        workers.stop_workers()
        raise
    finally:
        for pool in (*idle, *(pool for _, pool in running.values())):
            pool.shutdown()


def _work(settings: Settings, path: Path, processes: int) -> dict[str, Any]:
    logging.getLogger("closure").setLevel(logging.INFO)  # for run.log; only the parent prints
    logging.getLogger("closure").addHandler(logging.NullHandler())
    with workers.working(processes):
        return try_job(settings, path)
