"""Small files with known solutions, and quick runs on them."""

from pathlib import Path

import numpy as np
import pytest

import closure

X, T = np.arange(32) * 2 * np.pi / 32, np.arange(41) / 10
PHASES = np.random.default_rng(0).uniform(0, 6.28, (6, 1, 1))
# Solves u_t = -u_x.
WAVES = np.sin(X - T[:, None] + PHASES) + 0.5 * np.sin(2 * (X - T[:, None]) + 3 * PHASES)
QUICK = {"training.batch_size": 4, "training.unroll": 2, "evaluation.steps": 4, "figures": False, "device": "cpu"}

in_empty_folder = pytest.mark.usefixtures("cli")


def train_on(arrays, settings=(), updates=40, config_dir=None):
    np.savez("u.npz", **{"x": X, "t": T} | arrays)
    given = {"+experiment": "own_data", "data.path": "u.npz", "training.updates": updates}
    return closure.train(given | QUICK | dict(settings), config_dir=config_dir)


def train_network(network, arrays, settings=(), arguments="", **options):
    Path("configs/network").mkdir(parents=True, exist_ok=True)
    Path("configs/network/mine.yaml").write_text(f"_target_: {network.__module__}.{network.__name__}\n{arguments}")
    return train_on(arrays, {"network": "mine"} | dict(settings), config_dir="configs", **options)


def simulate(settings, snapshots=24, updates=2):
    sizes = {f"data.{split}": {"trajectories": 4, "snapshots": snapshots} for split in ("train", "validation", "test")}
    return closure.train(QUICK | sizes | {"training.updates": updates} | settings)


def rmse(run, part="test"):
    return run.metrics[part]["rmse"]["value"]


def ratio(run):
    return rmse(run) / rmse(run, "baseline")
