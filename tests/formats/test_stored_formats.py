"""Files written in each released format still open, and still mean the same. Never regenerate them."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import closure
from closure.app.jobs import run_job
from closure.app.run_folder import RunFolder
from closure.data import read_trajectories

VERSIONS = sorted(Path(__file__).parent.glob("v*"))


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda path: path.name)
def test_a_stored_run_scores_on_its_stored_data_as_it_did(folder):
    snapshots = read_trajectories(folder / "test.h5").snapshots
    error = closure.load(folder / "run").forecast(snapshots[:, :2], 4) - snapshots[:, 2:]
    recorded = json.loads((folder / "run" / "metrics.json").read_bytes())["test"]["rmse"]["value"]
    assert error.square().mean().sqrt().item() == pytest.approx(recorded, rel=1e-4)


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda path: path.name)
def test_a_stored_checkpoint_resumes(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = RunFolder(shutil.copytree(folder / "run", "run", ignore=shutil.ignore_patterns("metrics.json", "last.pt")))
    assert run_job(run.settings(), run.path, reuse=True)["updates"] == 20
    torch.testing.assert_close(run.load("last"), RunFolder(folder / "run").load("last"))
