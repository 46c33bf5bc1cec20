"""The jobs of a sweep, and the folder in which they record what was swept."""

from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from omegaconf import DictConfig

from closure.app import workers
from closure.app.arguments import Argument, parse
from closure.app.identity import INCIDENTAL_KEYS, digest, plain_name
from closure.app.run_folder import LOCK, RunFolder
from closure.app.settings import resolve
from closure.errors import SetupError

JOB_FILE, SWEEP_FILE = "job.json", "sweep.json"
SUMMARY_FILES = ("summary.csv", "summary.md", "summary.png", "report.html")
SECONDS_TO_SAVE = 60


def default_folder(arguments: list[Argument]) -> str:
    """The same whenever the command is repeated, also with another launcher or device."""
    defining = [
        argument.text
        for argument in arguments
        if argument.swept
        or argument.key.startswith("hydra.sweeper")
        or not (argument.key.startswith("hydra") or argument.key in INCIDENTAL_KEYS)
    ]
    named = {argument.key: argument.value for argument in arguments if not argument.swept}
    return f"{plain_name(named.get('name') or named.get('experiment') or 'sweeps')}/sweep_{digest(defining)}"


def job_files(folder: Path) -> list[Path]:
    """Those of this sweep: not of another that lies within it, and no file of the user's with the same name."""

    def is_own(path: Path) -> bool:
        between = path.relative_to(folder).parents[:-1]
        return RunFolder(path.parent).holds_own(JOB_FILE) and not any(
            (folder / x / SWEEP_FILE).exists() for x in between
        )

    return [path for path in folder.rglob(JOB_FILE) if is_own(path)]


def require_free(folder: Path) -> None:
    taken = [name for name in (*SUMMARY_FILES, SWEEP_FILE) if (folder / name).exists()]
    if taken and not RunFolder(folder).holds_own(SWEEP_FILE):
        raise SetupError(f"{folder} holds {', '.join(taken)}, which a sweep would overwrite. Choose another folder.")


def begin(folder: Path, name: str) -> None:
    """A folder that held another sweep keeps its runs, but they no longer count as jobs of this one."""
    folder.mkdir(parents=True, exist_ok=True)
    if (RunFolder(folder).read_json(SWEEP_FILE) or {}).get("name") != name:
        for path in job_files(folder):
            path.unlink()
    RunFolder(folder).write_json(SWEEP_FILE, {"name": name})


def run_job(config: DictConfig, hydra: Any) -> None:
    folder = RunFolder(hydra.runtime.output_dir)
    overrides = {argument.key: argument.text.partition("=")[2] for argument in parse(hydra.overrides.task)}
    record = {"number": hydra.job.num, "overrides": overrides, "error": None}
    folder.write_json(JOB_FILE, record)
    processes = hydra.launcher.get("n_jobs") or 1
    processes = processes if processes > 0 else max(1, workers.cores() + 1 + processes)
    with workers.working(processes) if workers.is_worker() else nullcontext():
        import torch

        from closure.app.jobs import refuse_job, try_job

        if threads := hydra.launcher.get("cpus_per_task"):
            torch.set_num_threads(threads)
        try:
            record["error"] = try_job(resolve(config), folder.path).get("error")
        except Exception as error:
            record["error"] = refuse_job(folder.path, error)["error"]
        finally:
            # Also because an earlier run that is moved aside takes the first record with it.
            with suppress(OSError):  # the failure may be that the disk is full
                folder.write_json(JOB_FILE, record)


def stop_jobs(folder: Path) -> None:
    """Returns once the workers have saved. Their launcher would kill them without waiting."""
    if workers.stop_workers():
        for job in job_files(folder):
            with suppress(Timeout), FileLock(job.with_name(LOCK), SECONDS_TO_SAVE):
                pass
