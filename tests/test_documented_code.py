"""The library example in the docs runs, without Hydra, and its closure helps."""

import re
import subprocess
import sys
from pathlib import Path

CHECK = """
import sys
baseline = closure.ContinuousModel(equation.base, model.solver, dt)
without_network = closure.Evaluation(steps=199, lyapunov_time=12.0)(baseline, test).summary()
assert scores["vpt"]["value"] > 1.5 * without_network["vpt"]["value"], (scores, without_network)
assert "hydra" not in sys.modules and "omegaconf" not in sys.modules
"""


def test_the_library_example():
    page = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    result = subprocess.run([sys.executable, "-c", example + CHECK], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
