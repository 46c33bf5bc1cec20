"""The folder that `closure init` writes, as users edit, save and share it."""

import sys

import pytest
import torch
import yaml
from app_support import metrics

import closure
from closure.rollout import rollout

QUICK = [
    *(f"data.{split}={{trajectories:2,snapshots:6}}" for split in ("train", "validation", "test")),
    *("data.fine.cells=64", "data.solver.step=0.02", "training.updates=2", "accelerate=true", "figures=false"),
]


@pytest.fixture
def train(cli):
    """Trains the example from outside its folder."""
    assert cli("init", "mon été").code == 0
    return lambda *overrides: cli("train", "--config-dir", "mon été/configs", "+experiment=mine", *QUICK, *overrides)


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def test_configs_saved_on_windows_give_the_same_run(train, cli, tmp_path):
    assert train("hydra.run.dir=plain").code == 0
    for path in (tmp_path / "mon été").rglob("*.yaml"):
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert train("hydra.run.dir=windows").code == 0
    assert (tmp_path / "plain/config.yaml").read_text() == (tmp_path / "windows/config.yaml").read_text()
    assert cli("init", "mon été").code == 2


def test_own_classes_run_in_the_kernels_and_load_only_with_trust(train, tmp_path):
    assert train("hydra.run.dir=run").code == 0
    with pytest.raises(closure.SetupError, match="trust_code"):
        closure.load("run")
    trained, accelerator = closure.load("run", trust_code=True, accelerate=False), closure.Accelerator(True)
    past = trained.data().snapshots[:, :1].float()
    with accelerator.active():
        torch.testing.assert_close(rollout(trained.model, past, 3), trained.forecast(past, 3))
    assert accelerator.tiers() == {"kernels"}


def test_an_edited_equation_gets_new_data_and_a_new_run(train, tmp_path):
    assert train("-m", "hydra.sweep.dir=sweep").code == 0
    before = metrics(tmp_path / "sweep/0")["baseline"]
    edit(tmp_path / "mon été/my_equation.py", "v**2 / 2", "v**2 / 4")
    assert train("-m", "hydra.sweep.dir=sweep").code == 0
    assert metrics(tmp_path / "sweep/0")["baseline"] != before
    assert len(list(tmp_path.glob("data/*-train-*.h5"))) == 2


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("my_equation.py", "(left + right) / 2)", "(left + right) / 2)[:, :1]", "shaped like u"),
        ("my_equation.py", "return state", "return state[0]", "data.initial_condition must give"),
        ("my_network.py", "features, outputs, 1", "features, 1, 1", "(3, 2, 32) is needed"),
    ],
)
def test_shapes_that_would_broadcast_are_refused(name, old, new, message, train, tmp_path):
    edit(tmp_path / "mon été" / name, old, new)
    outcome = train("hydra.run.dir=run")
    assert outcome.code == 2 and message in outcome.err


@pytest.mark.parametrize(
    "line", ["name: !!pairs [a: '${oc.env:HOME}']", "name: &a [*a]", "name: !!python/name:os.getcwd"]
)
def test_yaml_tricks_in_a_stored_config_are_refused(line, tmp_path):
    (tmp_path / "config.yaml").write_text(f"format: 1\n{line}\n")
    with pytest.raises(closure.SetupError, match=r"would run code|is damaged"):
        closure.load(tmp_path)


def test_a_stored_config_cannot_extend_the_module_path(finished, cli, tmp_path):
    settings = yaml.safe_load((finished / "config.yaml").read_bytes()) | {"code_dir": str(tmp_path / "theirs")}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(settings))
    (tmp_path / "best.pt").write_bytes((finished / "best.pt").read_bytes())
    assert closure.load(tmp_path).settings["code_dir"] is None
    assert str(tmp_path / "theirs") not in sys.path
