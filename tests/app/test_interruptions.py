"""Whatever stops a run or a sweep, going on gives the numbers of an unbroken one."""

import errno
import os
import signal
from pathlib import Path

import psutil
import pytest
import torch
from app_support import LONG, LONG_UPDATES, assert_same_run, metrics, wait_until
from filelock import FileLock

SWEEP = ["-m", "seed=0,1", *LONG]


def saved_updates(folder):
    return torch.load(folder / "resume.pt", weights_only=True)["trainer"]["progress"]["updates"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=lambda number: number.name)
def test_stopped_run_resumes_exactly(number, spawn, cli, small, unbroken, tmp_path):
    process, folder = spawn("train", *small, *LONG, "hydra.run.dir=run"), tmp_path / "run"
    wait_until((folder / "resume.pt").exists, process)
    process.send_signal(number)
    printed = process.communicate()[0]
    assert saved_updates(folder) < LONG_UPDATES
    if number != signal.SIGKILL:
        assert (process.returncode, metrics(folder)["status"]) == (130, "interrupted")
        assert "resume=" in printed and "Traceback" not in printed
    assert "Resuming from update" in cli("train", "resume=run").out
    assert_same_run(folder, unbroken[0])


def test_killed_sweep_skips_what_ended_and_continues_the_rest(spawn, cli, small, unbroken, tmp_path):
    process = spawn("train", *small, *SWEEP)
    wait_until(lambda: list(tmp_path.glob("outputs/*/*/1/resume.pt")), process)
    process.kill()
    process.communicate()
    (sweep,) = tmp_path.glob("outputs/*/*")
    first = metrics(sweep / "0")
    assert "unfinished" in cli("report", sweep).out
    outcome = cli("train", *small, *SWEEP)
    assert outcome.code == 0 and "Resuming from update" in outcome.out
    assert metrics(sweep / "0") == first
    assert_same_run(sweep / "1", unbroken[1])


def test_ctrl_c_lets_the_workers_of_a_sweep_save(spawn, cli, small, unbroken, tmp_path):
    process = spawn("train", *small, *SWEEP, "hydra/launcher=parallel", "hydra.launcher.n_jobs=2")
    wait_until(lambda: list(tmp_path.glob("outputs/*/*/*/resume.pt")), process)
    started = next(tmp_path.glob("outputs/*/*/*/resume.pt")).parent
    os.killpg(process.pid, signal.SIGINT)
    process.communicate(timeout=120)  # the pipe closes only when every worker has gone
    assert (process.returncode, metrics(started)["status"]) == (130, "interrupted")
    assert cli("train", *small, *SWEEP).code == 0
    for seed, reference in enumerate(unbroken):
        assert_same_run(started.with_name(str(seed)), reference)


def test_full_disk_leaves_the_last_checkpoint(cli, small, unbroken, tmp_path, monkeypatch):
    write, folder = Path.write_bytes, tmp_path / "run"

    def write_until_full(path, content):
        if not (folder / "history.csv").exists():
            return write(path, content)
        write(path, content[:100])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_until_full)
        outcome = cli("train", *small, *LONG, "hydra.run.dir=run")
    assert outcome.code == 2 and "No space left" in outcome.err
    assert 0 < saved_updates(folder) < LONG_UPDATES and not list(folder.glob(".partial*"))
    assert cli("train", "resume=run").code == 0
    assert_same_run(folder, unbroken[0])


def test_folder_in_use_is_left_alone(cli, small, tmp_path):
    (tmp_path / "run").mkdir()
    with FileLock(tmp_path / "run/.lock"):
        assert "Another process" in cli("train", *small, "hydra.run.dir=run").err


def test_a_job_that_runs_out_of_time_is_saved_requeued_and_resumed(spawn, small, unbroken, tmp_path):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    process = spawn("train", *small, *LONG, "-m", "hydra/launcher=submitit_local", "hydra.sweep.dir=sweep")
    wait_until((tmp_path / "sweep/0/resume.pt").exists, process)
    (job,) = (x for x in psutil.Process(process.pid).children(True) if "submitit.core._submit" in x.cmdline())
    job.send_signal(signal.SIGUSR2)
    printed = process.communicate(timeout=240)[0]
    assert process.returncode == 0, printed
    log = (tmp_path / "sweep/0/run.log").read_text()
    assert "Interrupted" in log and "Resuming from update" in log
    assert_same_run(tmp_path / "sweep/0", unbroken[0])


def test_a_history_that_a_spreadsheet_has_locked_does_not_end_the_run(cli, small, finished, tmp_path, monkeypatch):
    replace = Path.replace

    def replace_unless_locked(path, target):
        if target.name == "history.csv":
            raise PermissionError(errno.EACCES, "The file is used by another process")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", replace_unless_locked)
    outcome = cli("train", *small, "hydra.run.dir=run")
    assert outcome.code == 0 and "history.csv is in use" in outcome.out
    assert metrics(tmp_path / "run")["test"] == metrics(finished)["test"]


def test_a_full_cache_disk_is_named_with_the_remedy(cli, small, tmp_path, monkeypatch):
    def write_to_full_disk(path, content):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", write_to_full_disk)
    outcome = cli("generate", *small, "data.cache_dir=full")
    assert outcome.code == 2 and all(x in outcome.err for x in ("full", "No space left", "data.cache_dir=DIR"))
