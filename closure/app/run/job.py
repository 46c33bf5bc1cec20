"""Runs a config into a folder: its lock, its log, and the record of how it ended."""

import logging
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from closure.app.config import stored
from closure.app.config.arguments import override
from closure.app.config.schema import Config
from closure.app.resolve import found_in, same_run
from closure.app.run.experiment import Experiment
from closure.app.run.folder import LOCK, RunFolder
from closure.errors import SetupError
from closure.files import write_stamped, write_text
from closure.processes.interrupts import interruptible
from closure.reporting.progress import logging_to
from closure.resources import require_writable

logger = logging.getLogger(__name__)


def run_job(config: Config, path: Path, reuse: bool = False) -> dict[str, Any]:
    """Returns the metrics.

    With `reuse`, the same run in that folder is continued or, if it has ended, left as it is, and another run there is
    moved aside. Without, a folder that holds a run is refused.
    """
    folder = RunFolder(path)
    _require_free(folder, reuse)
    with interruptible():
        settings = found_in(path, config)
        if config.resume and not settings:
            raise SetupError(
                f"The code or the data of the run in {path} has changed, so it cannot go on. Undo the change, or start "
                "a new run."
            )
        if settings and folder.is_complete(config.figures):
            logger.info("%s has already ended.", path)
            return folder.metrics()
        experiment = Experiment(config, settings)
        if reuse and folder.has_run() and not same_run(stored.read(path), experiment.settings):
            with _exclusive(path):
                pass  # Windows cannot rename a folder while a file in it is open.
            aside = path.rename(path.with_name(f"{path.name}.superseded-{time.time_ns()}"))
            logger.info("The settings, the code or the data have changed, so the earlier run is now in %s.", aside)
        with _exclusive(path):
            _require_free(folder, reuse)
            return folder.metrics() if folder.is_complete(config.figures) else _run(experiment, folder)


def _require_free(folder: RunFolder, reuse: bool) -> None:
    require_writable(folder.path, "hydra.run.dir")
    if foreign := folder.foreign_files():
        raise SetupError(
            f"{folder.path} holds {', '.join(foreign)}, which a run would overwrite. Choose another folder."
        )
    if folder.has_run() and not reuse:
        raise SetupError(
            f"{folder.path} already holds a run, which is never overwritten. Choose another folder, or continue it "
            f"with: closure train {override('resume', folder.path)}"
        )


def _run(experiment: Experiment, folder: RunFolder) -> dict[str, Any]:
    log = logging.FileHandler(folder.path / "run.log", encoding="utf-8")
    log.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    with logging_to(log):
        try:
            return experiment.run(folder)
        except KeyboardInterrupt:
            write_stamped(folder.path / "metrics.json", experiment.metrics("interrupted"))
            trust = " trust_code=true" * bool(experiment.settings.own_calls)
            logger.warning("Interrupted. To go on: closure train %s%s", override("resume", folder.path), trust)
            raise
        except (Exception, SystemExit) as error:
            record_failure(folder.path, error, experiment.metrics("failed"))
            raise


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, SetupError) else f"{type(error).__name__}: {error}"


def record_failure(path: Path, error: BaseException, metrics: dict[str, Any]) -> None:
    with suppress(OSError):  # the failure may be that the disk is full
        path.mkdir(parents=True, exist_ok=True)
        write_text(path / "traceback.txt", "".join(traceback.format_exception(error)))
        write_stamped(path / "metrics.json", metrics | {"error": describe(error)})


@contextmanager
def _exclusive(path: Path) -> Iterator[None]:
    path.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(path / LOCK, blocking=False):
            yield
    except Timeout:
        raise SetupError(f"Another process is running in {path}. Wait for it, or choose another folder.") from None
