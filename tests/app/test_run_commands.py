"""train, evaluate, generate and load, as a user meets them."""

import json
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
import yaml
from app_support import assert_same_run, composed, metrics, quoted, resolved

import closure
from closure.app.build import models
from closure.app.config.arguments import override, parse

OWN_NETWORK = """
import torch

class Pointwise(torch.nn.Conv1d):
    def __init__(self, inputs, outputs, **unused):
        super().__init__(inputs, outputs, 1)
"""


def test_run_folder_holds_everything(finished):
    files = {path.relative_to(finished).as_posix() for path in finished.rglob("*")}
    assert {"best.pt", "last.pt", "resume.pt", "history.csv", "run.log"} <= files
    assert {f"figures/{name}.png" for name in ("forecast", "error_growth", "loss")} <= files
    for name in ("config.yaml", "metrics.json", "scores.json", "provenance.json"):
        assert yaml.safe_load((finished / name).read_bytes())["format"] == 1 + (name == "config.yaml")
    found = metrics(finished)
    assert (found["status"], found["updates"], found["protocol"]) == ("finished", 3, "fast")
    assert set(found["test"]["vpt"]) == {"value", "stderr", "min", "max"}
    assert found["baseline"]["rmse"]["value"] > 0
    assert set(found["seconds"]) == {"total", "data", "compile", "training", "per_update"}


def test_seed_decides_the_numbers_and_each_launch_gets_a_folder(cli, small, finished, tmp_path):
    outcome = cli("train", *small)
    assert outcome.code == 0
    assert all(text in outcome.out for text in ("this model", "no network", "published", "protocol fast"))
    (same,) = tmp_path.glob("outputs/*/*")
    assert_same_run(same, finished)
    cli("train", *small, "seed=1")
    (other,) = set(tmp_path.glob("outputs/*/*")) - {same}
    assert metrics(other)["test"] != metrics(same)["test"]


def test_diverged_run_is_a_result_in_strict_json(cli, small, tmp_path):
    assert cli("train", *small, "network.output_scale=1e38", "figures=true", "hydra.run.dir=run").code == 0
    found = metrics(tmp_path / "run")
    assert (found["status"], found["test"]["rmse"]["value"], found["test"]["diverged"]) == ("diverged", None, 3)


def test_forecast_gives_the_scored_numbers(finished):
    trained = closure.load(finished)
    snapshots = trained.data().snapshots
    forecast = trained.forecast(snapshots[:, :40].numpy(), 4)
    assert forecast.shape == (3, 4, 1, 18)
    rmse = (forecast - snapshots[:, 40:44]).square().mean().sqrt()
    assert float(rmse) == pytest.approx(metrics(finished)["test"]["rmse"]["value"], rel=1e-4)
    with pytest.raises(closure.SetupError, match="must have the shape"):
        trained.forecast(np.zeros((3, 18)), 4)


def test_evaluate_repeats_the_score_and_takes_other_settings(cli, finished, tmp_path):
    run = [quoted("run", finished), "figures=false"]
    assert cli("evaluate", *run, "hydra.run.dir=same").code == 0
    assert metrics(tmp_path / "same")["test"] == metrics(finished)["test"]
    assert cli("evaluate", *run, "solver=euler", "evaluation.diagnostics=[work]", "hydra.run.dir=euler").code == 0
    assert metrics(tmp_path / "euler")["test"] != metrics(finished)["test"]
    work = json.loads((tmp_path / "euler/diagnostics.json").read_bytes())["work"]["batch_1"]["forward"]
    assert (work["steps"], work["network_evaluations"]) == (1, 1)
    assert "another network" in cli("evaluate", *run, "network.hidden=[3]").err


def test_generate_fills_the_cache_and_nothing_else(cli, small, tmp_path):
    assert cli("generate", *small, "data.cache_dir=cache").code == 0
    assert len(list(tmp_path.glob("cache/*.h5"))) == 3
    assert not list(tmp_path.glob("outputs/*/*"))


def test_finished_run_is_never_overwritten(cli, small, finished, tmp_path):
    shutil.copytree(finished, tmp_path / "run")
    outcome = cli("train", *small, "seed=5", "hydra.run.dir=run")
    assert outcome.code == 2 and "resume=" in outcome.err
    assert cli("train", "resume=run", "device=auto").code == 0
    assert metrics(tmp_path / "run") == metrics(finished)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_awkward_paths_and_names(cli, small, tmp_path):
    awkward = "é (1), a=b [c]"
    cache = quoted("data.cache_dir", f"{awkward}/data")
    assert cli("train", *small, cache, quoted("hydra.run.dir", f"{awkward}/run"), "hydra.job.chdir=true").code == 0
    assert sorted(path.name for path in (tmp_path / awkward).iterdir()) == ["data", "run"]
    assert cli("train", *shlex.split(override("resume", f"{awkward}/run"))).code == 0
    assert cli("train", *small, quoted("name", r"../../$\frac$ [b]"), "figures=true").code == 0
    assert len(list(tmp_path.glob("outputs/*/*/metrics.json"))) == 1


@pytest.mark.parametrize("text", ["a b", "it's", 'say "x"', "a,b=(c)", "back\\", 'a\\"b', "1e3", "null"])
def test_printed_overrides_can_be_pasted(text):
    assert parse(shlex.split(override("resume", text)))[0].value == text


def test_own_network_is_found_beside_the_user_and_loaded_only_with_trust(cli, small, tmp_path):
    (tmp_path / "own_pointwise.py").write_text(OWN_NETWORK)
    assert cli("train", *small, "network._target_=own_pointwise.Pointwise", "hydra.run.dir=run").code == 0
    with pytest.raises(closure.SetupError, match="trust_code"):
        closure.load("run")
    assert closure.load("run", trust_code=True).forecast(torch.zeros(1, 1, 1, 18), 2).isfinite().all()


@pytest.mark.parametrize(
    "change",
    [
        {"pde": {"_target_": "os.mkdir", "path": "marker"}},
        {"name": "${oc.env:HOME}"},
        {"hydra": {"job_logging": {"filters": {"any": {"()": "os.mkdir", "path": "marker"}}}}},
    ],
)
def test_a_run_folder_cannot_run_code(change, cli, finished, tmp_path):
    config = shutil.copytree(finished, tmp_path / "run") / "config.yaml"
    config.write_text(yaml.safe_dump(yaml.safe_load(config.read_bytes()) | change))
    assert cli("evaluate", "run=run").code == cli("train", "resume=run").code == 2
    assert not (tmp_path / "marker").exists()


def test_weights_with_objects_and_newer_formats_are_refused(finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "run")
    for content, message in (({"weights": tmp_path}, "more than tensors"), ({"format": 2}, "format 2")):
        torch.save(content, folder / "best.pt")
        with pytest.raises(closure.SetupError, match=message):
            closure.load(folder, "best")


def test_tensorboard_gets_the_history(cli, small, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    assert cli("train", *small, "tensorboard=true", "hydra.run.dir=run").code == 0
    logged = events.EventAccumulator(str(tmp_path / "run/tensorboard")).Reload()
    assert logged.Scalars("training/loss")[-1].step == 3


def test_help_loads_neither_torch_nor_hydra():
    code = "import sys; from closure.app.cli import main; main(['train', '--help']); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"ks_dto,", "training.max_updates:"} <= set(words)
    assert not {"torch", "hydra"} & set(words)


def test_cfg_prints_the_composed_config(cli):
    printed = yaml.safe_load(cli("train", "+experiment=ks_dto", "--cfg", "job", "--resolve").out)
    assert printed == composed(["+experiment=ks_dto"]).plain()


@pytest.mark.parametrize(("word", "meaning"), [("no", False), ("off", False), ("yes", True)])
def test_words_for_switches_mean_what_they_say(word, meaning):
    assert models.model(resolved([f"network.square={word}"])).equation.network.square is meaning


@pytest.mark.parametrize("name", ["best.pt", "history.csv", "metrics.json", "tensorboard"])
def test_files_of_the_user_are_never_overwritten(name, cli, small, tmp_path):
    (tmp_path / "0").mkdir()
    (tmp_path / "0" / name).write_text("mine")
    outcome = cli("train", *small, "hydra.run.dir=0")
    assert outcome.code == 2 and name in outcome.err
    assert cli("train", *small, "-m", "hydra.sweep.dir=.").code == 1
    assert (tmp_path / "0" / name).read_text() == "mine"


def test_a_sweep_leaves_other_sweeps_and_the_users_files_alone(cli, small, tmp_path):
    assert cli("train", *small, "-m", "seed=0,1", "hydra.sweep.dir=outer/inner").code == 0
    (tmp_path / "outer/job.json").write_text("{}")
    assert "Sweep of 1 jobs" in cli("train", *small, "-m", "hydra.sweep.dir=outer").out
    assert "Sweep of 2 jobs" in cli("report", "outer/inner").out and (tmp_path / "outer/job.json").exists()
    (tmp_path / "summary.csv").write_text("mine")
    assert "summary.csv" in cli("train", *small, "-m", "hydra.sweep.dir=.").err


def test_weights_with_one_changed_byte_are_refused(finished, tmp_path):
    path = shutil.copytree(finished, tmp_path / "run") / "best.pt"
    weights = next(iter(torch.load(path)["weights"].values())).numpy().tobytes()
    path.write_bytes(path.read_bytes().replace(weights, bytes([weights[0] ^ 1]) + weights[1:]))
    with pytest.raises(closure.SetupError, match="damaged"):
        closure.load(path.parent)


def test_an_unfinished_run_says_so_when_it_is_read(cli, finished, tmp_path):
    (shutil.copytree(finished, tmp_path / "run") / "metrics.json").unlink()
    assert "is unfinished" in cli("evaluate", "run=run", "figures=false").out
