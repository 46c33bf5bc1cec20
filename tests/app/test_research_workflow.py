"""Tuning, fine-tuning, measures of the user's own, and comparing runs."""

import csv
import json
import shutil
import subprocess

import numpy as np
import pytest
import torch
from app_support import composed, metrics, quoted
from own_problems import WAVES, T, X, train_on

import closure
from closure.app.run.job import run_job
from closure.comparison.tasks import by_seed, ranking
from closure.reporting.estimates import Estimate, paired_difference
from closure.rollout import rollout_error

MEASURES = """
def mean_drift(prediction, reference, power=2):
    return (prediction - reference).mean(-1).abs() ** power

def largest_error(prediction, reference, grid):
    return {"error": (prediction - reference).abs().max(), "cells": grid.shape[0]}

def through_numpy(prediction, reference):
    return prediction.detach().numpy().mean()
"""


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def weights(folder):
    return torch.load(folder / "best.pt", weights_only=True)["weights"]


def test_validation_scores_are_those_of_the_validation_data(finished):
    trained, found = closure.load(finished), metrics(finished)
    assert found["validation"].keys() == found["test"].keys()
    evaluation = trained.settings["evaluation"]
    windows = (
        trained.data("validation").windows(evaluation["context"] + 4, evaluation["window_stride"] or 10**6).snapshots
    )
    error = trained.forecast(windows[:, :-4], 4) - windows[:, -4:]
    assert found["validation"]["rmse"]["value"] == pytest.approx(float(error.square().mean().sqrt()), rel=1e-4)


def details(mse, scale=None, **task):
    settings = dict.fromkeys(("dt", "steps", "starts", "shape", "lyapunov_time", "threshold", "correlation"), 1)
    return {"mse": mse, "task": settings | {"scale": scale, "signature": [0.0, 1.0]} | task}


def test_ranking_takes_the_mean_over_seeds_and_refuses_unlike_data():
    lucky, steady = [details([1, 1]), details([25, 25])], [details([4, 4]), details([4, 4])]
    assert list(ranking({"diverged": [details([None, 0])], "lucky": lucky, "steady": steady}).scores) == [
        "steady", "lucky", "diverged",
    ]  # fmt: skip
    assert "trajectories" in ranking({"a": steady, "b": [details([1, 1], signature=[0.0, 1.1])]}).obstacle


def test_fields_are_pooled_on_one_scale():
    own = details([0, 0], scale=[5, 5]) | {"fields": {"h": [4, 4], "q": [900, 900]}}
    assert by_seed([own], "rmse", details([], scale=[2, 30])).mean() == pytest.approx(1)


def test_paired_intervals_cover_with_unequal_numbers_of_seeds():
    generator, covered = np.random.default_rng(0), 0
    for _ in range(400):
        shared = 10 * generator.normal(size=8)
        first, second = (shared + generator.normal(size=(n, 1)) + generator.normal(size=8) for n in (3, 5))
        low, high = paired_difference(first + 1, second).interval
        covered += low < 1 < high
    assert 0.95 <= covered / 400 < 1


@pytest.mark.parametrize(
    ("value", "stderr", "text"),
    [(0.01234, 0.00056, "0.01234 ± 0.00056"), (1.5e-7, 2.3e-8, "(1.50 ± 0.23) x 10⁻⁷"), (1234.5, 0.0, "1234")],
)
def test_numbers_are_rounded_to_their_error(value, stderr, text):
    assert Estimate(value, stderr).rounded().replace("\N{MULTIPLICATION SIGN}", "x") == text


def test_a_search_ranks_by_validation_and_goes_on_where_it_stopped(cli, small, tmp_path):
    pytest.importorskip("optuna")
    search = ["train", "-m", *small, "hydra/sweeper=optuna", "training.learning_rate=tag(log,interval(1e-4,3e-2))"]
    assert cli(*search, "hydra.sweeper.n_trials=2").code == 0
    (folder,) = tmp_path.glob("outputs/*/sweep_*")
    written = (folder / "0/best.pt").stat().st_mtime_ns
    outcome = cli(*search, "hydra.sweeper.n_trials=3")
    found = rows(folder / "summary.csv")
    assert (folder / "0/best.pt").stat().st_mtime_ns == written and len(
        {x["training.learning_rate"] for x in found}
    ) == 3
    best = min(found, key=lambda row: row["rank"])
    assert float(best["validation"]) == max(metrics(folder / row["job"])["validation"]["vpt"]["value"] for row in found)
    assert f"training.learning_rate={best['training.learning_rate']}" in outcome.out
    assert "needs a search" in cli("train", "-m", *small, search[-1]).err
    assert "training.unroll must be" in cli(*search, "training.unroll=interval(1,4)").err


def test_fine_tuning_starts_from_the_weights_and_never_validates_worse(cli, finished, cache, tmp_path):
    start = ["train", quoted("init", finished), cache, "figures=false", "training.updates=2"]
    assert cli(*start, "training.learning_rate=1e-9", "training.keep=last", "hydra.run.dir=same").code == 0
    last = torch.load(tmp_path / "same/last.pt", weights_only=True)["weights"]
    torch.testing.assert_close(last, weights(finished), rtol=0, atol=1e-7)
    ruined = cli(*start, "training.learning_rate=30", "training.validation_metric=rmse", "hydra.run.dir=ruined")
    torch.testing.assert_close(weights(tmp_path / "ruined"), weights(finished), rtol=0, atol=0)
    assert "No update validated better" in ruined.out
    assert cli(*start, "pde.cells=12", "pde.domain_extent=12", "pde.forcing=8", "hydra.run.dir=other").code == 0
    trained = closure.load(tmp_path / "other")
    assert trained.grid.shape == (12,) and trained.settings["data"]["fine"]["forcing"] == 8
    assert trained.settings["network"] == closure.load(finished).settings["network"]


def test_fine_tuning_refuses_another_network(cli, finished, small):
    assert "belong to" in cli("train", quoted("init", finished), *small, "network=convolutional").err
    assert "network.activation=tanh" in cli("train", quoted("init", finished), "network.activation=relu").err
    assert "brings its own settings" in cli("train", quoted("init", finished), "network=fno").err


def test_a_fine_tuned_network_keeps_its_units_and_the_scores_take_the_new_ones(cli):
    fields = {"data.variable": ["p", "q"], "accelerate": False}
    parent = train_on({"p": WAVES, "q": WAVES**2}, fields, updates=2)
    np.savez("other.npz", x=X, t=T, p=WAVES, q=100 * WAVES**2)
    start = {"init": parent.folder, "data.path": "other.npz", "training.max_updates": 0}
    child = closure.train(start)
    assert child.settings["units"]["scale"][1] == pytest.approx(100 * parent.settings["units"]["scale"][1], rel=1e-4)
    torch.testing.assert_close(child.term(u := parent.data().snapshots[:, 0]), parent.term(u))
    with pytest.raises(closure.SetupError, match="same order"):
        closure.train(start | {"data.variable": ["q", "p"]})
    # With no coarse equation, the exact term is the whole change.
    snapshots = parent.data("validation").snapshots
    change = (snapshots.diff(dim=1)[:, :, 0] / parent.dt).flatten()
    term = (
        parent.forecast(snapshots[:, :-1].flatten(0, 1)[:, None], 1)[:, 0, 0].flatten() - snapshots[:, :-1, 0].flatten()
    ) / parent.dt
    found = parent.metrics["a_priori"]["fields"]["p"]["r2"]["value"]
    assert found == pytest.approx(1 - float((term - change).square().mean() / change.var(correction=0)), abs=1e-4)


def test_fine_tunes_of_several_seeds_are_one_model(cli, runs, cache, tmp_path):
    for seed in (0, 1):
        assert cli("train", quoted("init", runs / f"small{seed}"), cache, f"hydra.run.dir=tuned/{seed}").code == 0
    assert cli("compare", runs / "small0", "tuned", "output=out").code == 0
    first, second, third = (row["model"] for row in rows(tmp_path / "out/runs.csv"))
    assert first == "l96_memoryless" and second == third and second.startswith("init ") and len(second) < 40


@pytest.mark.parametrize("geometric", [False, True])
def test_a_further_term_adds_to_the_same_loss(geometric):
    grid, generator = closure.Grid(8, 22.0), torch.Generator().manual_seed(0)
    model = closure.ContinuousModel(closure.KuramotoSivashinsky(grid), closure.FixedSolver(closure.ETDRK(1)), 0.1)
    past, reference = torch.randn(2, 4, 1, 8, generator=generator).double().split([1, 3], 1)
    options = {"weights": torch.tensor([2.0, 0.7, 0.3]).double(), "geometric": geometric}
    plain = rollout_error(model, past, reference, torch.zeros(2), **options)
    found = rollout_error(model, past, reference, torch.zeros(2), **options, further=lambda _, truth: truth.sum())
    torch.testing.assert_close(found, plain + reference.sum())


def test_measures_of_the_users_own(cli, small, finished, tmp_path):
    (tmp_path / "measures.py").write_text(MEASURES)
    term, own = (
        "training.loss_terms.drift={_target_:measures.%s}",
        "evaluation.diagnostics=[{_target_:measures.largest_error}]",
    )
    outcome = cli("train", *small, term % "mean_drift,weight:100,power:1", own, "forecasts=3", "hydra.run.dir=run")
    assert outcome.code == 0 and metrics(tmp_path / "run")["route"]["training"] == "kernels", outcome.err
    assert float(rows(tmp_path / "run/history.csv")[0]["loss"]) > 2 * float(rows(finished / "history.csv")[0]["loss"])
    found = json.loads((tmp_path / "run/diagnostics.json").read_bytes())
    assert found["largest_error"]["error"] > metrics(tmp_path / "run")["test"]["rmse"]["value"]
    assert found["baseline"]["largest_error"]["cells"] == 18 and (tmp_path / "run/code/measures.py").is_file()
    assert "lose the gradient" in cli("train", *small, term % "through_numpy").err
    with pytest.raises(closure.SetupError, match="trust_code"):
        closure.load(tmp_path / "run")


@pytest.fixture(scope="module")
def runs(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    chosen = {f"{net}{seed}": [f"network={net}", f"seed={seed}"] for net in ("small", "polynomial") for seed in (0, 1)}
    for name, overrides in (chosen | {"other": ["network=small", "data.seed=1"]}).items():
        run_job(composed([*small, *overrides]), folder / name)
    return folder


def test_compare_groups_seeds_and_pairs_them(cli, runs, tmp_path):
    label = "=P(\N{GREEK SMALL LETTER ALPHA}²) ≤ 5% & <b>_\\ $x$ é č ß 中"
    folders = [*sorted(runs.glob("*[01]")), runs / "small0"]
    outcome = cli("compare", *folders, "output=out", f"label.polynomial={label}", "against=small")
    assert outcome.code == 0, outcome.err
    found = {(row["model"], row["quantity"]): row for row in rows(tmp_path / "out/scores.csv")}
    rmse = {
        name: [metrics(runs / f"{name}{seed}")["test"]["rmse"]["value"] for seed in (0, 1)]
        for name in ("small", "polynomial")
    }
    assert float(found["small", "Test RMSE"]["value"]) == pytest.approx(np.mean(rmse["small"]))
    assert (found["small", "Parameters"]["value"], found["small", "Parameters"]["seeds"]) == ("57", "2")
    paired = next(
        x for x in rows(tmp_path / "out/differences.csv") if (x["against"], x["quantity"]) == ("small", "RMSE")
    )
    assert paired["model"] == f"'{label}"
    assert float(paired["difference"]) == pytest.approx(np.mean(rmse["polynomial"]) - np.mean(rmse["small"]))
    assert "&lt;b&gt;" in (tmp_path / "out/report.html").read_text("utf-8")
    assert (tmp_path / "out/error_growth.pdf").read_bytes().startswith(b"%PDF")
    if shutil.which("pdflatex"):
        subprocess.run(["pdflatex", "-halt-on-error", "report.tex"], cwd=tmp_path / "out", check=True, input=b"")


def test_compare_keeps_other_test_sets_apart_and_other_files_whole(cli, runs, tmp_path):
    outcome = cli("compare", runs / "small0", runs / "other", "output=out")
    assert "is not paired" in outcome.out and "the trajectories" in outcome.out
    for number in (1, 2):
        assert {x["against"] for x in rows(tmp_path / f"out/test_set_{number}/differences.csv")} == {"no network"}
    (tmp_path / "paper").mkdir()
    (tmp_path / "paper/report.tex").write_text("mine")
    assert cli("compare", runs / "other", "output=paper").code == 2
    assert (tmp_path / "paper/report.tex").read_text() == "mine"
    assert "No model is called" in cli("compare", runs, "against=nobody").err
