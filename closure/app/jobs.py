"""One job of a command or of a sweep: its folder, its log, and the record of how it ended."""

import logging
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from closure.app import checks
from closure.app.experiment import Experiment
from closure.app.identity import identity
from closure.app.interrupts import terminate_as_interrupt
from closure.app.run_folder import LOCK, RunFolder
from closure.app.settings import Settings
from closure.app.summary import override
from closure.errors import SetupError
from closure.files import write_text

logger = logging.getLogger("closure")


def run_job(settings: Settings, path: Path, reuse: bool = False) -> dict[str, Any]:
    """Runs `settings` into the folder `path` and returns the metrics.

    With `reuse`, the same run in that folder is continued or, if it has ended, left as it is, and another run
    there is moved aside. Without, a folder that holds a run is refused.
    """
    experiment, folder = Experiment(settings), RunFolder(path)
    checks.require_writable(path, "hydra.run.dir")
    if foreign := folder.foreign_files():
        raise SetupError(f"{path} holds {', '.join(foreign)}, which a run would overwrite. Choose another folder.")
    if reuse:
        _move_aside_if_changed(folder, experiment.settings)
    with _exclusive(path):
        if folder.has_run() and not reuse:
            raise SetupError(
                f"{path} already holds a run, which is never overwritten. Choose another folder, or continue it "
                f"with: closure train {override('resume', path)}"
            )
        if folder.has_run() and folder.is_complete(settings["figures"]):
            logger.info("%s has already ended.", path)
            return folder.metrics() or {}
        with _logging_to(path / "run.log"), terminate_as_interrupt():
            try:
                return experiment.run(folder)
            except KeyboardInterrupt:
                folder.write_metrics(experiment.metrics("interrupted"))
                logger.warning("Interrupted. To go on: closure train %s", override("resume", path))
                raise
            except (Exception, SystemExit) as error:
                record_failure(path, error, experiment.metrics("failed"))
                raise


def try_job(settings: Settings, path: Path) -> dict[str, Any]:
    """`run_job` for one of many: a failure is recorded and returned, so that the other jobs go on."""
    try:
        return run_job(settings, path, reuse=True)
    except (Exception, SystemExit) as error:
        return refuse_job(path, error)


def refuse_job(path: Path, error: BaseException) -> dict[str, Any]:
    logger.error("%s failed: %s", path, describe(error))
    # A failure to start says nothing about a run that is already there.
    if not (RunFolder(path).has_run() or RunFolder(path).foreign_files()):
        record_failure(path, error, {"status": "failed"})
    return {"status": "failed", "error": describe(error)}


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, SetupError) else f"{type(error).__name__}: {error}"


def record_failure(path: Path, error: BaseException, metrics: dict[str, Any]) -> None:
    with suppress(OSError):  # the failure may be that the disk is full
        path.mkdir(parents=True, exist_ok=True)
        write_text(path / "traceback.txt", "".join(traceback.format_exception(error)))
        RunFolder(path).write_metrics(metrics | {"error": describe(error)})


def _move_aside_if_changed(folder: RunFolder, settings: Settings) -> None:
    if folder.has_run() and identity(folder.settings(trust_code=True)) != identity(settings):
        with _exclusive(folder.path):
            pass  # Windows cannot rename a folder while a file in it is open.
        aside = folder.path.rename(folder.path.with_name(f"{folder.path.name}.superseded-{time.time_ns()}"))
        logger.info("The config has changed, so the earlier run is now in %s.", aside)


@contextmanager
def _exclusive(path: Path) -> Iterator[None]:
    path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise SetupError(f"Another process is running in {path}. Wait for it, or choose another folder.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    handler = logging.FileHandler(path, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        with suppress(OSError):  # closing flushes, and the disk may be full
            handler.close()
