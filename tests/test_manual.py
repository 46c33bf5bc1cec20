"""The example notebook runs and its closure helps, and the API page is complete."""

import json
import re
from pathlib import Path

import pytest

import closure

ROOT = Path(__file__).parents[1]
NOTEBOOK = ROOT / "examples" / "own_equation.ipynb"
# On the notebook's own arrays, so that its plots show what its text says.
CHECK = """
errors = [float((x[:4] - reference[:4, 1:]).std()) for x in (forecast, reference.new_tensor(no_network))]
assert errors[0] < 0.3 * errors[1], errors
assert (learned - exact).std() < 0.5 * exact.std()
"""


def test_the_api_page_has_each_public_name_once():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^::: closure\.(\S+)$", page, re.MULTILINE)) == sorted(closure.__all__)


def test_the_notebook_is_stored_without_outputs():
    cells = json.loads(NOTEBOOK.read_bytes())["cells"]
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


def test_the_notebook_runs_and_its_closure_helps(tmp_path, monkeypatch):
    nbclient, nbformat, _ = (pytest.importorskip(name) for name in ("nbclient", "nbformat", "ipykernel"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(CHECK))
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=600)

    (path,) = tmp_path.rglob("metrics.json")
    metrics = json.loads(path.read_bytes())
    assert metrics["test"]["rmse"]["value"] < 0.3 * metrics["baseline"]["rmse"]["value"]
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2
