"""Exported models, run by the code in the docs in a process that cannot import this package."""

import subprocess
import sys

import torch
from export_support import documented

import closure

WITHOUT_CLOSURE = """
import sys
sys.modules["closure"] = None
{documented}
for name, (past, future) in torch.load("expected.pt").items():
    torch.testing.assert_close(forecast(f"{{name}}.pt2", past, 6, 1.5), future)
    torch.testing.assert_close(forecast(f"{{name}}.pt2", past[:1], 6, 1.5), future[:1])
u, term = torch.load("expected_term.pt")
torch.testing.assert_close(torch.export.load("term.pt2").module()(u), term)
check_torchscript("term.pt")
"""
FORCED = """
import closure

class Forced(closure.CustomEquation):
    def explicit(self, t, u):
        return super().explicit(t, u) + (t + self.grid.centres().to(u)).sin()
"""
RUNS = {
    "own": [
        "pde=custom",
        "pde._target_=forced.Forced",
        "pde.linear=[0,0,0.1]",
        "pde.convection=1",
        "data.fine.cells=64",
    ],
    "latent": ["model=anode", "model.warmup=3", "gradient=interpolating_adjoint", "solver=rk4", "solver.step=null"],
    "delay": ["model=delay", "solver=euler"],
}


def test_exported_models_reproduce_forecast_without_the_package(cli, small, tmp_path):
    (tmp_path / "forced.py").write_text(FORCED)
    expected = {}
    for name, overrides in RUNS.items():
        base = small[1:] if name == "own" else small
        outcome = cli("train", *base, *overrides, f"hydra.run.dir={name}")
        assert outcome.code == 0, outcome.err
        outcome = cli("export", name, f"{name}.pt2", "trust_code=true")
        assert outcome.code == 0, outcome.err
        trained = closure.load(name, trust_code=True)
        past = trained.data().snapshots[:, :5].float()
        expected[name] = past, trained.forecast(past, 6, 1.5)
    torch.save(expected, "expected.pt")
    trained, u = closure.load("own", trust_code=True), expected["own"][0][:, 0]
    trained.export("term.pt2", "closure")
    trained.export("term.pt")
    torch.save((u, trained.term(u)), "expected_term.pt")
    script = WITHOUT_CLOSURE.format(documented=documented("forecast") + documented("check_torchscript"))
    result = subprocess.run([sys.executable, "-I", "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_adaptive_steps_are_refused_with_a_remedy_that_works(cli, small, tmp_path):
    assert cli("train", *small, "solver=tsit5", "solver.adaptive=true", "hydra.run.dir=run").code == 0
    outcome = cli("export", "run", "model.pt2")
    assert outcome.code == 2 and not (tmp_path / "model.pt2").exists()
    remedy = outcome.err.partition("closure evaluate")[2].replace("RUN_DIR", "run").split()
    assert cli("evaluate", *remedy, "hydra.run.dir=fixed").code == 0
    assert cli("export", "fixed", "model.pt2").code == 0
