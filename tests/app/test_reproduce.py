import csv
import json
import signal

import numpy as np
import pytest
import yaml
from app_support import LONG, assert_same_run, composed, metrics, wait_until

from closure.app import CONFIG_DIR
from closure.app.tables import figures
from closure.comparison.table_file import MODES, Library
from closure.reporting import illustrations

TABLE = """
title: <script>alert(1)</script>
runs:
  a: {overrides: +experiment=l96_memoryless}
  same: {like: a}
  euler: {of: a, overrides: "solver=euler model.physics=false evaluation.diagnostics=[input_sensitivity]"}
  slow: {like: a, only: [thesis]}
columns:
  - {label: RMSE, value: rmse, digits: 3, better: lower}
rows:
  - {label: =1+1, run: a, published: [100]}
  - {label: same, run: same, published: [0], cause: too short}
  - {label: none, run: a.baseline}
  - {label: euler, run: euler}
  - {label: slow, run: slow, published: [1]}
metric: rmse
conclusions:
  - {claim: The equation helps, first: a, second: euler}
  - {claim: The equation harms, first: euler, second: a}
figures:
  - {kind: run, runs: a, name: loss, caption: loss}
  - {kind: solution, runs: a, caption: solution}
  - {kind: coarse_graining, runs: a, caption: coarse}
  - {kind: error_growth, runs: [a, a.baseline], caption: growth}
  - {kind: lag_sensitivity, runs: euler, caption: lags}
  - {kind: columns, columns: [RMSE], caption: columns}
  - {kind: run, runs: slow, name: loss, caption: absent}
"""


@pytest.fixture
def command(small, tmp_path):
    (tmp_path / "own.yaml").write_text(TABLE.partition("figures:")[0])
    return ["reproduce", "table=own.yaml", "output=out", "jobs=1", *small[1:]]


def rows(tmp_path):
    with (tmp_path / "out/own/table.csv").open(encoding="utf-8") as file:
        return {row["row"]: row for row in csv.DictReader(file)}


def trained(tmp_path):
    """By seed."""
    folders = [path.parent for path in tmp_path.glob("out/runs/*/resume.pt")]
    return sorted(folders, key=lambda folder: yaml.safe_load((folder / "config.yaml").read_bytes())["seed"])


def test_table_from_plan_to_report(cli, command, finished, tmp_path):
    assert "2 of 2 runs to do" in cli(*command, "dry_run=true").out
    assert not (tmp_path / "out").exists()
    assert cli(*command, "report_only=true").code == 0
    assert rows(tmp_path)["same"]["status"].startswith("missing")

    (tmp_path / "own.yaml").write_text(TABLE)
    assert cli(*command).code == 0
    (run,) = trained(tmp_path)
    assert_same_run(run, finished)
    found = rows(tmp_path)
    assert list(found["same"]) == ["row", "column", "published", "value", "stderr", "status"]
    for label, part in (("same", "test"), ("none", "baseline")):
        for name in ("value", "stderr"):
            assert float(found[label][name]) == pytest.approx(metrics(run)[part]["rmse"][name], rel=1e-5)
    assert found["'=1+1"]["status"].startswith("better; protocol fast")
    assert found["same"]["status"].startswith("worse; cause: too short")
    assert found["slow"]["status"].startswith("only under protocol=thesis") and found["slow"]["value"] == ""
    claims = json.loads((tmp_path / "out/own/table.json").read_bytes())["conclusions"]["rows"]
    assert [claim[-1] for claim in claims] == ["supported", "contradicted"]
    assert float(claims[0][2]) == pytest.approx(
        float(found["same"]["value"]) - float(found["euler"]["value"]), abs=1e-4
    )

    report = tmp_path / "out/report.html"
    page = report.read_text("utf-8")
    assert page.count('src="data:image/png') == page.count("src=") == 6 and "<script" not in page
    report.unlink()
    assert cli("report", "out").code == 0 and report.read_text("utf-8") == page
    assert "0 of 2 runs to do" in cli(*command, "dry_run=true").out
    assert "2 of 2 runs to do" in cli(*command, "dry_run=true", "training.learning_rate=0.5").out


@pytest.mark.slow
def test_killed_parallel_table_goes_on_and_gives_the_spread_over_seeds(spawn, cli, command, unbroken, tmp_path):
    process = spawn(*command, *LONG, "seeds=2", "jobs=2")
    wait_until(lambda: trained(tmp_path), process)
    process.send_signal(signal.SIGKILL)
    process.communicate(timeout=120)
    assert cli(*command, *LONG, "seeds=2").code == 0
    for run, reference in zip(trained(tmp_path), unbroken, strict=True):
        assert_same_run(run, reference)
    values = [metrics(folder)["test"]["rmse"]["value"] for folder in unbroken]
    assert float(rows(tmp_path)["same"]["value"]) == pytest.approx(np.mean(values), rel=1e-5)
    assert f"sd over seeds {np.std(values, ddof=1):.3g}" in rows(tmp_path)["same"]["status"]


def test_a_table_trains_on_from_the_weights_of_a_run(cli, command, tmp_path):
    table = TABLE.partition("figures:")[0].replace("{like: a}", "{tunes: a, overrides: training.learning_rate=1e-12}")
    (tmp_path / "own.yaml").write_text(table.replace("run: euler", "run: a").partition("conclusions:")[0])
    assert cli(*command).code == 0
    found = rows(tmp_path)
    assert len(trained(tmp_path)) == 2
    assert float(found["same"]["value"]) == pytest.approx(float(found["euler"]["value"]), rel=1e-5)
    assert "0 of 2 runs to do" in cli(*command, "dry_run=true").out


def test_failed_run_shows_as_such_with_its_evaluations(cli, command, tmp_path):
    outcome = cli(*command, "data.fine.time_scale=1e-6")
    assert outcome.code == 1 and "blew up" in outcome.out
    assert [rows(tmp_path)[label]["status"].split(";")[0] for label in ("same", "euler")] == ["failed", "failed"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("published: [100]", "publshed: [100]", "rows.0.publshed"),
        ("published: [100]", "published: [1, 2]", "does not fit 1 columns"),
        ("run: same", "run: sane", "Did you mean same?"),
        ("same: {like: a}", "same: {like: same}", "in terms of itself"),
        ("kind: solution", "kind: solutoin", "kind must be"),
        ("columns:\n", "columns: [\n", "own.yaml"),
    ],
)
def test_mistake_in_a_table_file_is_named(old, new, message, cli, command, tmp_path):
    (tmp_path / "own.yaml").write_text(TABLE.replace(old, new))
    outcome = cli(*command)
    assert outcome.code == 2 and message in outcome.err


def test_every_reference_of_the_shipped_tables_resolves():
    library = Library([CONFIG_DIR / "table"])
    for table in library.with_included(library.names):
        figures.check(table)
        for reference in table.references():
            assert all(library.full_run(table, reference, mode).overrides for mode in MODES)


@pytest.mark.parametrize("mode", ["fast", "thesis"])
@pytest.mark.parametrize(
    ("run", "unroll"), [("t5_11/unroll_30", 30), ("t5_11/unroll_120", 120), ("t5_10/direct_c15", 144)]
)
def test_the_unroll_under_study_is_not_ramped(run, unroll, mode):
    library = Library([CONFIG_DIR / "table"])
    training = composed([f"protocol={mode}", *library.full_run(library.table("all"), run, mode).overrides]).training
    assert (training.unroll, training.ramp) == (unroll, False)


def test_illustrations_are_drawn(tmp_path):
    illustrations.backward_diffusion(tmp_path / "diffusion.png")
    illustrations.oscillator(tmp_path / "oscillator.png", updates=2)
    illustrations.teacher_forcing(tmp_path / "teacher.png")
    assert len(list(tmp_path.glob("*.png"))) == 3
