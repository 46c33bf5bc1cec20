"""Data, runs and tables follow what the code does, and a run keeps the code that it was trained with."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from app_support import metrics
from own_problems import WAVES, T, X, in_empty_folder, rmse, simulate

import closure
from closure.app.run.experiment import Experiment

pytestmark = in_empty_folder
FILES = {
    "drift.py": '''
import closure
from parts import speeds


class Drift(closure.Equation):
    """Waves that move and decay."""

    def __init__(self, grid):
        super().__init__(grid, closure.Linear(grid, speeds.symbol(grid.wavenumbers())))

    def explicit(self, t, u):
        return -0.1 * u
''',
    "parts/speeds.py": "def symbol(k):\n    return -0.02 * k**2 + 1j * k\n",
    "net.py": """
from pathlib import Path

import numpy as np
import torch

GAIN = float(np.load(Path(__file__).parent / "gain.npy"))


class Net(torch.nn.Conv1d):
    def __init__(self):
        super().__init__(1, 1, 3, padding=1, padding_mode="circular")

    def forward(self, u):
        from shapes import bend

        return GAIN * bend(super().forward(u))
""",
    "shapes.py": "def bend(u):\n    return u.tanh()\n",
    "configs/network/net.yaml": "_target_: net.Net\n",
    "configs/experiment/mine.yaml": """# @package _global_
defaults:
  - override /pde: own
  - override /network: net
pde: {_target_: drift.Drift, cells: 8, domain_extent: 8}
data:
  dt: 0.1
  fine: {cells: 32}
  train: {trajectories: 2, snapshots: 6}
  validation: {trajectories: 2, snapshots: 6}
  test: {trajectories: 2, snapshots: 6}
training: {updates: 4, batch_size: 2, optimiser: adam}
figures: false
accelerate: false
""",
    "configs/table/mine.yaml": """title: Mine
runs:
  a: {overrides: +experiment=mine}
  b: {of: a, overrides: solver=etdrk2}
columns: [{label: RMSE, value: rmse}]
rows: [{label: a, run: a}, {label: b, run: b}]
figures: [{kind: profiles, runs: [a, b], caption: profiles}]
""",
}
MINE = ["--config-dir", "project/configs", "+experiment=mine"]
PAST = torch.rand(2, 1, 1, 8, generator=torch.Generator().manual_seed(0))


def write_project(folder):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    np.save(folder / "gain.npy", 0.5)
    return folder


@pytest.fixture
def project(cli, tmp_path):
    return write_project(tmp_path / "project")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def add_comments(project):
    for path in project.rglob("*.py"):
        path.write_text(f'"""About this."""\n# A remark.\n{path.read_text().replace("and decay", "about")}\n\n')


EDITS = {
    "a module that the equation imports": lambda project: edit(project / "parts/speeds.py", "+ 1j", "- 1j"),
    "a module that a method imports": lambda project: edit(project / "shapes.py", "tanh", "sin"),
    "a file that the network reads": lambda project: np.save(project / "gain.npy", 2.0),
}


def forecast(folder, **options):
    return closure.load(folder, trust_code=True, **options).forecast(PAST, 3)


def test_a_run_opens_the_same_after_its_project_is_edited_or_gone(project, cli, tmp_path, capsys):
    assert cli("train", *MINE, "hydra.run.dir=run").code == 0
    before = forecast("run")
    for change in EDITS.values():
        change(project)
    assert torch.equal(forecast("run"), before) and "has changed" not in capsys.readouterr().err
    assert not torch.equal(forecast("run", code_dir=project), before) and "has changed" in capsys.readouterr().err
    shutil.rmtree(project)
    sent = shutil.move("run", tmp_path / "colleague/run")
    assert torch.equal(forecast(sent), before)
    assert cli("export", sent, "step.pt2", "trust_code=true").code == 0
    torch.testing.assert_close(torch.export.load("step.pt2").module()(PAST[:, 0], torch.zeros(2)), before[:, 0])
    assert cli("evaluate", f"run={sent}", "trust_code=true", "hydra.run.dir=again").code == 0
    assert metrics(tmp_path / "again")["test"] == metrics(sent)["test"] and torch.equal(forecast("again"), before)


def test_runs_of_two_projects_each_get_their_own_classes(project, cli, tmp_path):
    edit(write_project(tmp_path / "other") / "parts/speeds.py", "+ 1j", "- 1j")
    for name in ("project", "other"):
        assert (
            cli("train", "--config-dir", f"{name}/configs", "+experiment=mine", f"hydra.run.dir={name}_run").code == 0
        )
    first, second = (closure.load(f"{name}_run", trust_code=True) for name in ("project", "other"))
    symbols = [trained.model.equation.linear.symbol.exact for trained in (first, second)]
    torch.testing.assert_close(symbols[0], symbols[1].conj())
    assert symbols[0].imag.abs().max() > 1 and not {"drift", "parts", "net", "shapes"} & set(sys.modules)


@pytest.mark.parametrize("change", EDITS)
def test_a_sweep_is_redone_after_an_edit_and_not_after_a_comment(change, project, cli, tmp_path):
    sweep = ["train", *MINE, "-m", "hydra.sweep.dir=sweep"]
    assert cli(*sweep).code == 0
    before = metrics(tmp_path / "sweep/0")
    add_comments(project)
    assert cli(*sweep).code == 0 and metrics(tmp_path / "sweep/0") == before
    EDITS[change](project)
    assert cli(*sweep).code == 0 and metrics(tmp_path / "sweep/0")["test"] != before["test"]
    assert [metrics(path) for path in tmp_path.glob("sweep/0.superseded-*")] == [before]
    assert len(list(tmp_path.glob("data/*-train-*.h5"))) == 1 + ("equation" in change)


def test_a_resumed_run_goes_on_with_its_own_code(project, cli, tmp_path, monkeypatch):
    assert cli("train", *MINE, "hydra.run.dir=unbroken").code == 0
    save = Experiment._save

    def save_and_stop(*given):
        save(*given)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Experiment, "_save", save_and_stop)
        assert cli("train", *MINE, "checkpoint_seconds=1e-9", "hydra.run.dir=run").code == 130
    shutil.copytree("run", "copy")
    add_comments(project)
    assert "Resuming from update 1" in cli("train", "resume=copy", "trust_code=true", "code_dir=project").out
    edit(project / "shapes.py", "tanh", "sin")
    assert "cannot go on" in cli("train", "resume=run", "trust_code=true", "code_dir=project").err
    assert "Resuming from update 1" in cli("train", "resume=run", "trust_code=true").out
    assert (
        metrics(tmp_path / "run")["test"]
        == metrics(tmp_path / "copy")["test"]
        == metrics(tmp_path / "unbroken")["test"]
    )


def cells(name):
    with Path("out", name, "table.csv").open() as file:
        return [row["value"] or row["status"].partition(";")[0] for row in csv.DictReader(file)]


def test_a_table_takes_the_users_experiment_and_follows_their_code(project, cli, tmp_path):
    command = ["reproduce", "--config-dir", "project/configs", "table=mine", "output=out", "jobs=1", "trust_code=true"]
    assert "2 of 2 runs to do" in cli(*command, "dry_run=true").out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["project"]
    assert cli(*command).code == cli("train", *MINE, "hydra.run.dir=run").code == 0
    before = cells("mine")
    assert float(before[0]) == pytest.approx(metrics(tmp_path / "run")["test"]["rmse"]["value"], rel=1e-5)
    assert json.loads(Path("out/mine/table.json").read_bytes())["pictures"][0]["absence"] == ""
    add_comments(project)
    assert "0 of 2 runs to do" in cli(*command).out
    edit(project / "shapes.py", "tanh", "sin")
    assert cli(*command, "report_only=true").code == 0 and cells("mine") == ["missing"] * 2
    assert "2 of 2 runs to do" in cli(*command).out
    assert all(float(ours) != float(earlier) for ours, earlier in zip(cells("mine"), before, strict=True))


@pytest.mark.slow
def test_a_table_runs_the_users_code_through_submitit(project, cli):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    command = ["reproduce", "--config-dir", "project/configs", "table=mine"]
    assert cli(*command, "hydra/launcher=submitit_local", "hydra.launcher.cpus_per_task=1", "output=out").code == 0
    through_submitit = cells("mine")
    assert list(Path("out/.submitit").glob("*/*.out"))
    shutil.rmtree("out")
    assert cli(*command, "jobs=1", "output=out").code == 0 and cells("mine") == through_submitit


def test_a_table_takes_coefficients_and_files_and_follows_the_file(cli):
    sizes = " ".join(f"data.{split}={{trajectories:2,snapshots:6}}" for split in ("train", "validation", "test"))
    runs = {"a": f"pde=custom pde.linear=[0,0,1] pde.cells=8 {sizes}", "b": "+experiment=own_data data.path=u.npz"}
    table = {"title": "Own", "runs": {name: {"overrides": text} for name, text in runs.items()}}
    table |= {"columns": [{"label": "RMSE", "value": "rmse"}], "rows": [{"label": x, "run": x} for x in runs]}
    Path("own.yaml").write_text(json.dumps(table))
    np.savez("u.npz", u=WAVES, x=X, t=T)
    command = ["reproduce", "table=own.yaml", "output=out", "jobs=1", "training.updates=2", "accelerate=false"]
    assert cli(*command, "dry_run=true").code == 0 and not Path("data").exists()
    assert cli(*command).code == 0
    before = cells("own")
    np.savez("u.npz", u=2 * WAVES, x=X, t=T)
    assert "1 of 2 runs to do" in cli(*command).out
    assert [float(x) for x in cells("own")] == pytest.approx([float(before[0]), 2 * float(before[1])], rel=1e-3)


NOTEBOOK = """
import closure

SPEED = {speed}

def symbol(k):
    {remark}
    return -0.02 * k**2 + SPEED * 1j * k

class Drift(closure.Equation):
    def __init__(self, grid):
        super().__init__(grid, closure.Linear(grid, symbol(grid.wavenumbers())))

    def explicit(self, t, u):
        return -0.1 * u + {late} * (t > 500)
"""
DRIFT = {"pde": "own", "pde.cells": 8, "pde.domain_extent": 8, "data.dt": 0.1, "data.fine.cells": 32}
DRIFT |= {"+data.initial_condition.modes": 2}


def notebook(speed=1, remark="", late=0):
    names = {"__name__": "__main__"}
    exec(NOTEBOOK.format(speed=speed, remark=remark, late=late), names)
    return names


def on_notebook(names):
    return simulate(DRIFT | {"pde._target_": names["Drift"], "accelerate": False}, snapshots=6)


def test_a_notebook_class_is_known_by_what_it_does():
    first, remarked, turned, late = map(
        on_notebook, (notebook(), notebook(remark='"A docstring."  # and a comment'), notebook(-1), notebook(late=1))
    )
    assert len({run.settings["data"]["digest"] for run in (first, remarked, turned, late)}) == 3
    assert first.settings["code_digest"] == remarked.settings["code_digest"]
    # The first mode turns by k t in one snapshot.
    for run, sign in ((first, 1), (turned, -1)):
        modes = torch.fft.rfft(run.data().snapshots[:, :2, 0])[..., 1]
        assert float((modes[:, 1] / modes[:, 0]).angle().median()) == pytest.approx(sign * 0.1 * np.pi / 4, abs=0.02)


def test_annotations_need_not_be_defined_and_are_no_part_of_a_class():
    names = {"__name__": "__main__"}
    source = NOTEBOOK.format(speed=1, remark="", late=0).replace("(self, grid)", "(self, grid: ForTypeCheckers)")
    exec(source.replace("t, u):", "t, u: Later) -> Later:").replace("Equation):", "Equation):\n    size: int"), names)
    assert names["Drift"].__annotations__ == {"size": int}  # which Python now keeps in the class
    annotated, plain = on_notebook(names), on_notebook(notebook())
    assert annotated.settings["data"]["digest"] == plain.settings["data"]["digest"]
    assert annotated.metrics["test"] == plain.metrics["test"]


def test_a_run_keeps_a_notebook_class_and_leaves_the_notebooks_own_alone():
    names = notebook()
    run = on_notebook(names)
    before, data = run.forecast(PAST, 3), run.data().snapshots
    names["SPEED"] = -1
    assert torch.equal(forecast(run.folder), before) and (run.data().snapshots == data).all()
    assert names["Drift"](run.grid).linear.symbol.exact.imag.min() < 0
    code = (
        "import closure, sys; print(closure.load(sys.argv[1], trust_code=True).model.equation.linear.symbol.exact[1])"
    )
    printed = subprocess.run([sys.executable, "-c", code, run.folder], capture_output=True, text=True, check=True)
    assert "+0.7854j" in printed.stdout and not printed.stderr


def test_an_edit_to_a_shipped_equation_gives_new_data(monkeypatch):
    settings = DRIFT | {"pde": "custom", "pde.linear": [0, 0, 0.1], "pde.convection": 1}
    before = simulate(settings | {"accelerate": False}, snapshots=6)
    explicit = closure.CustomEquation.explicit
    monkeypatch.setattr(closure.CustomEquation, "explicit", lambda *given: -explicit(*given))
    after = simulate(settings | {"accelerate": False}, snapshots=6)
    assert len(list(Path("data").glob("*-test-*.h5"))) == 2 and rmse(after, "baseline") != rmse(before, "baseline")


def test_a_shared_run_reads_the_senders_cache_and_writes_the_readers(project, cli, tmp_path):
    assert cli("train", *MINE, f"data.cache_dir={tmp_path / 'sender'}", "hydra.run.dir=run").code == 0
    sent = sorted(Path("sender").iterdir())
    assert cli("evaluate", "run=run", "trust_code=true").code == 0 and not Path("data").exists()
    assert cli("evaluate", "run=run", "trust_code=true", "data.seed=1").code == 0
    assert sorted(Path("sender").iterdir()) == sent and len(list(Path("data").glob("*.h5"))) == 2
    shutil.rmtree("sender")
    assert len(closure.load("run", trust_code=True).data("train")) == 2 and not Path("sender").exists()


def test_an_evaluation_follows_the_weights_that_it_reads(project, cli, tmp_path):
    for seed in (0, 1):
        shutil.rmtree("run", ignore_errors=True)
        assert cli("train", *MINE, "hydra.run.dir=run").code == 0
        weights = torch.load("run/best.pt")
        torch.save(weights | {"weights": {key: seed * x for key, x in weights["weights"].items()}}, "run/best.pt")
        assert cli("evaluate", "run=run", "trust_code=true", "-m", "hydra.sweep.dir=sweep").code == 0
    assert metrics(tmp_path / "sweep/0")["test"] == metrics(tmp_path / "run")["test"]


TABLED = """
import json
from pathlib import Path

import numpy as np
import closure

HERE = Path(__file__).parent
AT_IMPORT = np.loadtxt(HERE / "tables" / "at_import.txt")


class Drift(closure.Equation):
    def __init__(self, grid, table):
        super().__init__(grid)
        self.values = [AT_IMPORT, np.load(table), json.loads((HERE / "tables" / f"by_{'name'}.json").read_text())]

    def explicit(self, t, u):
        # Each table counts for a moment that no probe meets.
        return -u + sum(values[1] for values in self.values) * ((t - 0.3).abs() < 1e-6)
"""
TABLES = {
    "project/tables/at_import.txt": np.savetxt,
    "forcing.npy": np.save,
    "project/tables/by_name.json": lambda path, values: Path(path).write_text(json.dumps(values)),
}


def test_a_run_follows_and_keeps_the_tables_that_its_code_reads(project, cli, tmp_path):
    (project / "drift.py").write_text(TABLED)
    (project / "tables").mkdir()
    for path, write in TABLES.items():
        write(path, [0.0, 1.0])
    command = [*MINE, "+pde.table=forcing.npy", "data.solver.step=0.1", "solver.step=0.1"]
    assert cli("train", *command, "hydra.run.dir=run").code == 0
    for count, (path, write) in enumerate(TABLES.items(), 2):
        write(path, [0.0, 2.0])
        assert cli("generate", *command).code == 0 and len(list(Path("data").glob("*-test-*.h5"))) == count
    for folder in ("edited", "gone"):
        outcome = cli("evaluate", "run=run", "trust_code=true", f"hydra.run.dir={folder}")
        assert "Generating" not in outcome.out and "has changed" not in outcome.out, outcome
        assert metrics(tmp_path / folder)["test"] == metrics(tmp_path / "run")["test"]
        shutil.rmtree(project, ignore_errors=True)
        Path("forcing.npy").unlink(missing_ok=True)
