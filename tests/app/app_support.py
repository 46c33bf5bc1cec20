"""Small jobs, and ways to look at what they leave."""

import json
import time
from typing import NamedTuple

import torch

from closure.app import CONFIG_DIR
from closure.app.config.arguments import parse
from closure.app.config.composition import Composer
from closure.app.resolve import resolve

SMALL_DATA = [
    *(f"data.{split}.trajectories=3" for split in ("train", "validation", "test")),
    *(f"data.{split}.snapshots=48" for split in ("train", "validation", "test")),
    "data.spin_up=2",
]
SMALL_WORK = [
    "training.unroll=2",
    "training.batch_size=2",
    "training.snapshots=null",
    "training.validation_snapshots=null",
    "training.validation_steps=4",
    "evaluation.steps=4",
    "accelerate=true",  # as `auto` is for work of a real size
    "figures=false",
    "device=cpu",
]
SMALL_FLOW = [
    *(f"data.{split}={{trajectories:2,snapshots:6}}" for split in ("train", "validation", "test")),
    *("pde.cells=[16,16]", "data.fine.cells=[32,32]", "pde.viscosity=0.01", "data.solver.step=0.025"),
    *("data.early_spin_up=2", "data.spin_up=2", "evaluation.steps=4", "device=cpu", "figures=false"),
    *("training.unroll=2", "training.validation_steps=4", "training.validation_snapshots=null", "training.updates=3"),
]
SMALL_OCEAN = [
    *(f"data.{split}={{trajectories:1,snapshots:4}}" for split in ("train", "validation", "test")),
    *("pde.cells=[8,8]", "data.fine.cells=[16,16]", "data.early_spin_up=1", "data.spin_up=1", "device=cpu"),
    *("data.solver.step=90000", "solver.step=90000", "evaluation.steps=2", "evaluation.long_run_steps=4"),
    *("evaluation.climate_runs=2", "training.unroll=2", "training.validation_steps=2", "training.updates=2"),
]
# The cheapest experiment, with a length of its own so that tuning the shipped recipe changes no test.
SMALL_RUN = ["+experiment=l96_memoryless", *SMALL_DATA, *SMALL_WORK, "training.updates=3", "training.validate_every=20"]
# Long enough to be stopped on the way.
LONG_UPDATES = 50
LONG = [f"training.updates={LONG_UPDATES}", "checkpoint_seconds=0.01"]


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def composed(overrides):
    return Composer()(parse(overrides)).config


def resolved(overrides):
    return resolve(composed(overrides), [])


def options(group):
    return sorted(path.stem for path in (CONFIG_DIR / group).glob("*.yaml"))


def quoted(key, value):
    return f'{key}="{value}"'


def metrics(folder):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads((folder / "metrics.json").read_bytes(), parse_constant=refuse)


def assert_same_run(first, second):
    for name in ("best.pt", "last.pt"):
        weights = (torch.load(folder / name, weights_only=True)["weights"] for folder in (first, second))
        torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert (first / "history.csv").read_text() == (second / "history.csv").read_text()
    assert metrics(first)["test"] == metrics(second)["test"]


def wait_until(condition, process=None, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process is None or process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.01)
