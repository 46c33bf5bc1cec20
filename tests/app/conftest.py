import logging
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from app_support import LONG, SMALL_RUN, Outcome, composed, quoted

import closure
from closure.app.cli import main
from closure.app.run.job import run_job


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    """The override for a data cache that all tests share."""
    return quoted("data.cache_dir", tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session")
def small(cache):
    return [*SMALL_RUN, cache]


@pytest.fixture(scope="session")
def finished(small, tmp_path_factory):
    """A run folder, which tests must not change."""
    folder = tmp_path_factory.mktemp("finished")
    run_job(composed([*small, "figures=true"]), folder)
    return folder


@pytest.fixture(scope="session")
def unbroken(small, tmp_path_factory):
    """The folders of the long run with seeds 0 and 1, never stopped."""
    folders = [tmp_path_factory.mktemp("unbroken") for _ in range(2)]
    for seed, folder in enumerate(folders):
        run_job(composed([*small, *LONG, f"seed={seed}"]), folder)
    return folders


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["closure"])
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(logging.root, "handlers", [])

    def run(*arguments):
        code = 0
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        logging.root.handlers.clear()
        return Outcome(code, *capsys.readouterr())

    return run


@pytest.fixture
def spawn(tmp_path):
    """Starts the command as a process group of its own, in the same folder as `cli`."""
    processes = []
    environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(Path(closure.__file__).parents[1])}

    def start(*arguments):
        command = [sys.executable, "-m", "closure", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        processes.append(subprocess.Popen(command, cwd=tmp_path, env=environment, start_new_session=True, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        if not process.stdout.closed:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
