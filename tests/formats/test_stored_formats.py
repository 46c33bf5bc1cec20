"""Files written in each released format still open, and still mean the same. Never regenerate them."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import torch

import closure
from closure import checkpoints
from closure.app.cli import main
from closure.data import read_trajectories

VERSIONS = sorted(Path(__file__).parent.glob("v*"))


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda path: path.name)
def test_a_stored_run_scores_on_its_stored_data_as_it_did(folder):
    snapshots = read_trajectories(folder / "test.h5").snapshots
    error = closure.load(folder / "run", trust_code=True).forecast(snapshots[:, :2], 4) - snapshots[:, 2:]
    recorded = json.loads((folder / "run" / "metrics.json").read_bytes())["test"]["rmse"]["value"]
    assert error.square().mean().sqrt().item() == pytest.approx(recorded, rel=1e-4)


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda path: path.name)
def test_a_stored_checkpoint_resumes(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = shutil.copytree(folder / "run", Path("run"), ignore=shutil.ignore_patterns("metrics.json", "last.pt"))
    main(["train", "resume=run", "trust_code=true"])
    assert metrics(run)["updates"] == 20
    torch.testing.assert_close(checkpoints.load(run / "last.pt"), checkpoints.load(folder / "run/last.pt"))


def metrics(folder):
    return json.loads((folder / "metrics.json").read_bytes())


def assert_as_unbroken(folder, name):
    expected = json.loads(Path(f"{name}.json").read_bytes())["test"]["rmse"]["value"]
    assert metrics(folder)["test"]["rmse"]["value"] == pytest.approx(expected, rel=1e-5)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A copy of a folder in which release 0.1 was at work, and the arguments that all its commands had."""
    monkeypatch.chdir(shutil.copytree(VERSIONS[0] / "project", tmp_path / "project"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    return Path("arguments.txt").read_text().split()


def test_a_released_sweep_goes_on_with_its_data(project, capsys):
    (sweep,) = Path("outputs").glob("*/*")
    main(["report", str(sweep)])
    assert "interrupted" in capsys.readouterr().out
    finished = metrics(sweep / "0")
    main(["train", *project, "-m", "seed=0,1", "checkpoint_seconds=1"])
    printed = capsys.readouterr().out
    assert "Resuming from update 20" in printed and "Generating" not in printed
    assert metrics(sweep / "0") == finished and not list(sweep.glob("*superseded*"))
    assert_as_unbroken(sweep / "1", "unbroken")


def test_released_data_is_not_taken_for_an_edited_equation(project, monkeypatch, capsys):
    explicit = closure.TwoScaleLorenz96.explicit
    monkeypatch.setattr(closure.TwoScaleLorenz96, "explicit", lambda *given: 1.001 * explicit(*given))
    main(["generate", *project])
    assert capsys.readouterr().out.count("Generating") == 3


def test_a_released_table_needs_no_run_again(project, capsys):
    before = Path("tables/table/table.csv").read_text()
    main(["report", "tables"])
    assert "Euler" in Path("tables/report.html").read_text("utf-8")
    main(["reproduce", "table=table.yaml", "output=tables", *project])
    assert "0 of 2 runs to do" in capsys.readouterr().out
    assert Path("tables/table/table.csv").read_text() == before


def test_a_released_run_of_the_users_own_network_resumes_unless_that_has_changed(project, capsys, caplog):
    module = Path("stored_network.py")
    original = module.read_text()
    module.write_text(original + "\n    def forward(self, u):\n        return -super().forward(u)\n")
    closure.load("own", trust_code=True)
    assert "has changed" in caplog.text
    with pytest.raises(SystemExit):
        main(["train", "resume=own", "trust_code=true"])
    assert "cannot go on" in capsys.readouterr().err
    module.write_text(original)
    main(["train", "resume=own", "trust_code=true"])
    assert "Resuming from update 20" in capsys.readouterr().out
    assert_as_unbroken(Path("own"), "unbroken_own")


def test_a_released_run_with_inflow_in_its_state_scores_the_same_with_conditions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = VERSIONS[0] / "inflow"
    main(["evaluate", f"run={run}", "hydra.run.dir=again"])
    expected = metrics(run)["test"]["rmse"]["value"]
    assert metrics(Path("again"))["test"]["rmse"]["value"] == pytest.approx(expected, rel=1e-3)
    trained = closure.load(run)
    data = trained.data()
    error = trained.forecast(data.snapshots[:, :1], 4, conditions=data.conditions) - data.snapshots[:, 1:5]
    assert error[:, :, 0].square().mean().sqrt().item() == pytest.approx(expected, rel=1e-3)
