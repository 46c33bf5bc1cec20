"""From a file to a run: what is inferred, what is refused, and what the run leaves."""

import h5py
import numpy as np
import pytest
import torch
import yaml
from app_support import metrics

import closure
from closure.data.filters import FILTERS
from closure.keys import leaves
from closure.reporting.run_summary import verdict

QUICK = ["+experiment=own_data", "training.updates=2", "accelerate=true", "figures=false", "device=cpu"]
EQUATION = ["pde=custom", "pde.linear=[0,-0.5]", "pde.cells=12"]
T, X = 3 + 0.1 * np.arange(60), np.linspace(0, 2 * np.pi, 50, endpoint=False)


def wave(speed=0.5):
    return np.sin(X - speed * T[:, None]) + 0.3 * np.cos(2 * (X - speed * T[:, None]))


@pytest.fixture
def train(cli, tmp_path):
    np.savez(tmp_path / "wave.npz", u=wave(), t=T, x=X)

    def run(*overrides, folder="run"):
        return cli("train", *QUICK, "data.path=wave.npz", f"hydra.run.dir={folder}", *overrides)

    return run


def test_run_has_a_complete_config_and_forecasts_of_the_held_out_times(train, tmp_path):
    assert train(*EQUATION).code == 0
    config = yaml.safe_load((tmp_path / "run/config.yaml").read_bytes())
    assert [key for key, value in leaves(config).items() if value == "auto"] == []
    assert (config["data"]["dt"], config["pde"]["domain_extent"]) == pytest.approx((0.1, 2 * np.pi))
    assert config["scaling"]["input_scale"] == pytest.approx(wave().std(), rel=0.05)
    with h5py.File(tmp_path / "run/forecasts.h5") as file:
        np.testing.assert_allclose(file["t"][0], T[50:55])
        coarse = closure.block_average(torch.from_numpy(wave()), [12])
        np.testing.assert_allclose(file["reference"][0, :, 0], coarse[50:55], atol=1e-6)
        np.testing.assert_allclose(file["baseline"], file["reference"], atol=0.01)
        forecast = closure.load("run").save_forecast("own.h5", coarse[None, 49:50, None], 5, T[49])
        np.testing.assert_allclose(file["forecast"], forecast, atol=1e-6)
        with h5py.File("own.h5") as own:
            np.testing.assert_array_equal(own["forecast"], forecast)
            np.testing.assert_allclose(own["t"], file["t"])


def test_each_filter_and_each_edit_of_the_file_gives_its_own_data(train, tmp_path):
    for name, coarsen in (item for item in FILTERS.items() if item[0] != "face_average"):  # which is for flows
        assert train(*EQUATION, f"data.filter={name}", folder=name).code == 0
        found = closure.load(name).data("train").snapshots[0, :, 0]
        np.testing.assert_allclose(found, coarsen(torch.from_numpy(wave()[:34]), [12]), atol=1e-6)
    np.savez(tmp_path / "wave.npz", u=2 * wave(), t=T, x=X)
    assert train(*EQUATION, "data.filter=subsample").code == 0
    np.testing.assert_allclose(closure.load("run").data("train").snapshots[0, :, 0], 2 * found, atol=1e-6)


@pytest.mark.parametrize("choice", ["model=closure", "training=derivative", "model=delay"])
def test_a_bare_array_with_an_awkward_name_trains_with_no_equation(choice, cli, tmp_path):
    np.save(tmp_path / "mes données, (2)=b.npy", wave().T)
    outcome = cli("train", *QUICK, "data.path=mes données, (2)=b.npy", "hydra.run.dir=été 1", choice)
    assert outcome.code == 0, outcome.err
    assert metrics(tmp_path / "été 1")["updates"] == 2
    assert cli("evaluate", "run=été 1", "hydra.run.dir=again").code == 0
    assert metrics(tmp_path / "again")["test"] == metrics(tmp_path / "été 1")["test"]
    assert "x (50), time (60)" in cli("inspect", "mes données, (2)=b.npy").out


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("pde.linear=[0,-0.25]", "2 times as fast"),
        ("data.dt=0.2", "data.stride"),
        ("data.x=false", "Set pde.domain_extent"),
        ("pde.domain_extent=6", "data.x=false"),
        ("pde.cells=51", "at most the file's 50"),
        ("data.times=[0,7]", "too few"),
        ("data.variable=uu", "Did you mean u?"),
    ],
)
def test_inspect_and_train_refuse_alike(change, message, train, cli, tmp_path):
    for outcome in (train(*EQUATION, change), cli("inspect", "wave.npz", *EQUATION, change)):
        assert outcome.code == 2 and message in outcome.err
    assert not (tmp_path / "run").exists()


def test_one_nan_is_found_before_training(train, cli, tmp_path):
    u = wave()
    u[40, 7] = np.nan
    np.savez(tmp_path / "wave.npz", u=u, t=T, x=X)
    for outcome in (train(), cli("inspect", "wave.npz")):
        assert outcome.code == 2 and "snapshot 40" in outcome.err
    assert train("data.times=[0,40]").code == 0


@pytest.mark.parametrize(("ours", "theirs", "better"), [(1, 2, True), (2, 2, False), (None, 2, False), (3, None, True)])
def test_summary_says_when_the_closure_is_not_better(ours, theirs, better):
    test, baseline = ({"vpt": {"value": None}, "rmse": {"value": value}} for value in (ours, theirs))
    assert ("NOT better" in verdict({"test": test, "baseline": baseline})) != better


def test_closure_for_the_public_kuramoto_sivashinsky_file(reference_dir, tmp_path):
    settings = {"+experiment": "own_data", "data.path": reference_dir / "public-data" / "deephpms_KS_chaotic.mat"}
    settings |= {"pde": "custom", "pde.linear": [0, 0, -1, 0, -1], "pde.convection": 1, "training.updates": 400}
    found = closure.train(settings | {"data.cache_dir": tmp_path, "figures": False}, tmp_path / "run").metrics
    assert found["test"]["rmse"]["value"] < 0.6 * found["baseline"]["rmse"]["value"]
