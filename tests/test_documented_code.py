"""The code in the docs runs as written, and its closures help."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
CHECK = """
import sys
baseline = closure.ContinuousModel(equation.base, model.solver, dt)
without_network = closure.Evaluation(steps=199, lyapunov_time=12.0)(baseline, test).summary()
assert scores["vpt"]["value"] > 1.5 * without_network["vpt"]["value"], (scores, without_network)
assert "hydra" not in sys.modules and "omegaconf" not in sys.modules
"""
# The tutorials' `closure` command, with training cut short.
COMMAND = """set -e
closure() { "$PYTHON" -m closure "$@" $([ "$1" != train ] || echo training.updates=300 figures=false $SMALLER); }
"""


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


def run(folder, *command):
    environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHON": sys.executable, "PYTHONPATH": str(ROOT)}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def error_ratios(folder):
    """Of each run's test error to that of its baseline."""
    runs = [json.loads(path.read_bytes()) for path in folder.rglob("metrics.json")]
    return [metrics["test"]["rmse"]["value"] / metrics["baseline"]["rmse"]["value"] for metrics in runs]


def test_the_library_example(tmp_path):
    (example,) = blocks("architecture.md", "python")
    run(tmp_path, sys.executable, "-c", example + CHECK)


def test_the_equation_tutorial(tmp_path):
    smaller = " ".join(f"data.{split}.snapshots=49" for split in ("train", "validation", "test"))
    run(tmp_path, "bash", "-c", f"SMALLER='{smaller}'\n{COMMAND}" + "".join(blocks("own-equation.md", "sh")))
    (notebook,) = blocks("own-equation.md", "python")
    run(tmp_path, sys.executable, "-c", notebook + "assert future.shape == (16, 50, 2, 32)")
    ratios = error_ratios(tmp_path)
    assert len(ratios) == 5 and max(ratios) < 0.85, ratios


def test_the_data_tutorial(tmp_path):
    save, take_away = blocks("own-data.md", "python")
    run(tmp_path, sys.executable, "-c", save)
    printed = run(tmp_path, "bash", "-c", COMMAND + "".join(blocks("own-data.md", "sh")))
    assert "trajectory (10), x (256), time (41)" in printed
    assert error_ratios(tmp_path)[0] < 0.5
    run(tmp_path, sys.executable, "-c", take_away + "assert (future - test[:, 1:]).std() < 0.1 * test.std()")
    assert (tmp_path / "future.h5").is_file() and (tmp_path / "shocks.pt2").is_file()
