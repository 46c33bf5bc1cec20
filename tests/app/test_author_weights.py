"""The weights published with the thesis give its figures through our models and data."""

import csv

import h5py
import pytest
from app_support import composed, quoted

from closure.app.run import author_weights
from closure.app.run.folder import RunFolder
from closure.app.run.job import run_job

KS = ["data.test.trajectories=24", "data.test.snapshots=241", "evaluation.steps=240"]
# Means on large test sets from an independent implementation: of the model, and of the baseline.
CASES = {
    "ks": (["+experiment=ks_dto", *KS], "vpt", 6.98, 4.20),
    "burgers": (["+experiment=burgers_closure", "data.test.trajectories=8"], "rmse", 0.0048, 0.1028),
    "lorenz96": (["+experiment=l96_delay", "data.test.trajectories=16"], "vpt", 3.21, 1.26),
}


@pytest.fixture
def weights(reference_dir):
    return reference_dir / "author-weights"


@pytest.mark.parametrize("case", CASES)
def test_scores_on_fresh_data(case, weights, cache, tmp_path):
    overrides, metric, *expected = CASES[case]
    settings = composed([*overrides, "protocol=thesis", "figures=false", quoted("weights", weights), cache])
    found = run_job(settings, tmp_path)
    for part, value in zip(("test", "baseline"), expected, strict=True):
        assert found[part][metric]["value"] == pytest.approx(value, abs=3 * found[part][metric]["stderr"])
        assert found[part][metric]["stderr"] < 0.2 * value


def test_published_weights_get_the_solver_they_were_trained_with(cli, weights, cache, tmp_path):
    arguments = ["+experiment=burgers_closure", "data.test.trajectories=2", "figures=false", "hydra.run.dir=run"]
    assert cli("train", *arguments, quoted("weights", weights), cache).code == 0
    metrics = RunFolder(tmp_path / "run").metrics()
    assert metrics["protocol"] == "thesis" and metrics["test"]["rmse"]["value"] < 0.008


@pytest.mark.slow
def test_predicted_spectra_of_table_5_9(cli, weights, cache, tmp_path):
    small = ["data.test.trajectories=1", "data.test.snapshots=2", "data.spin_up=0", "accelerate=true", cache]
    assert cli("reproduce", "table=t5_9", quoted("weights", weights), "jobs=1", "output=out", *small).code == 0
    with (tmp_path / "out/t5_9/table.csv").open(encoding="utf-8") as file:
        predicted = [row for row in csv.DictReader(file) if row["column"].startswith("Predicted")]
    assert len(predicted) == 12
    for row in predicted:
        assert float(row["value"]) == pytest.approx(float(row["published"]), abs=0.0051)


@pytest.mark.parametrize(("model", "kind"), [("closure", "closure"), ("neural_ode", "non-closure")])
@pytest.mark.parametrize(("unroll", "length"), [(24, "short trajectories x1000"), (144, "long trajectories x 100")])
@pytest.mark.parametrize("keep", ["last", "best"])
def test_catalogue_matches_the_descriptions_in_the_file(model, kind, unroll, length, keep, weights):
    choices = [f"model={model}", f"training.unroll={unroll}", f"training.keep={keep}"]
    entry = author_weights.entry_for(composed(["+experiment=ks_otd", *choices]))
    with h5py.File(weights / entry["file"], "r", locking=False) as file:
        description = file[file["descriptions"][tuple(entry["index"])]][()].decode()
    assert " ".join(description.split()) == f"{length}, {kind}, {keep}"
