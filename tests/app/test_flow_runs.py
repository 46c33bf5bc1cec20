"""Runs with two axes of space."""

import json
import math

import h5py
import numpy as np
import pytest
import torch
import xarray
from app_support import SMALL_FLOW, SMALL_OCEAN, composed, metrics, resolved
from PIL import Image
from torch.jit._serialization import load as load_torchscript

import closure
from closure.app.build import checks
from closure.app.run.job import run_job
from closure.training.direct_search import DirectSearch


def test_the_spectral_experiment_trains_scores_and_draws(cache, tmp_path):
    checks.checked_model(resolved(["+experiment=kolmogorov", "scaling={input_scale:5,output_scale:1}", cache]))
    diagnostics = ["evaluation.diagnostics=[long_run,balance]", "evaluation.long_run_steps=6", "figures=true"]
    result = run_job(composed(["+experiment=kolmogorov", *SMALL_FLOW, cache, *diagnostics]), tmp_path)
    with h5py.File(tmp_path / "forecasts.h5") as file:
        forecast, reference = (file[name][()].reshape(2, 4, -1) for name in ("baseline", "reference"))
        assert file["y"][()] == pytest.approx((np.arange(16) + 0.5) * 2 * math.pi / 16)
    cosine = (
        (forecast * reference).sum(2) / np.linalg.norm(forecast, axis=2) / np.linalg.norm(reference, axis=2)
    ).mean(0)
    expected = np.interp(-0.95, [-1, *-cosine], 0.05 * np.arange(5))
    assert result["baseline"]["correlation_time"]["value"] == pytest.approx(expected, rel=1e-4)
    found = json.loads((tmp_path / "diagnostics.json").read_bytes())["long_run"]
    enstrophy = closure.load(tmp_path).data().snapshots.square().mean() / 2
    assert sum(found["enstrophy_spectrum"]["reference"]) == pytest.approx(float(enstrophy), rel=1e-4)
    with Image.open(tmp_path / "figures/forecast.gif") as animation:
        assert animation.n_frames == 4


def test_a_forecast_with_wave_packets_reads_its_past_and_no_more(cache, tmp_path):
    checks.checked_model(resolved(["+experiment=kolmogorov_memoryless", cache]))
    smaller = ["evaluation.context=2", "model.warmup=2", "model.latent=2", "network.hidden=[3]", "network.filters=1"]
    run_job(composed(["+experiment=kolmogorov_best", *SMALL_FLOW, cache, *smaller]), tmp_path)
    trained = closure.load(tmp_path, accelerate=False)
    past = trained.data().snapshots[:, :3]
    earliest, middle = (torch.cat([past[:, :n], 0 * past[:, n : n + 1], past[:, n + 1 :]], 1) for n in (0, 1))
    assert torch.equal(trained.forecast(earliest, 2), future := trained.forecast(past, 2))
    assert not torch.allclose(trained.forecast(middle, 2), future, rtol=0, atol=1e-6)


def test_a_model_that_is_the_climates_baseline_scores_zero(cache, tmp_path):
    common = ["+experiment=qg_eddy", *SMALL_OCEAN, cache, "accelerate=false"]
    learned = run_job(composed([*common, "network.hidden=[2]"]), tmp_path / "learned")["climate"]
    assert math.isfinite(learned["spectral"]["value"]) and (tmp_path / "learned/figures/climate_spectral.png").is_file()
    idle = [*common, "figures=false", "model=closure", "network=leith", "network.constant=1e-9"]
    for rate, is_baseline in (("6.5556e-3", True), ("0", False)):
        scores = run_job(composed([*idle, "training.max_updates=0", f"pde.filter_rate={rate}"]), tmp_path / rate)
        assert (abs(scores["climate"]["distribution"]["value"]) < 1e-4) == is_baseline
        assert scores["climate"]["ceiling"] == learned["ceiling"]


def test_the_reference_of_an_evaluation_keeps_its_own_numerics(cli, cache, tmp_path):
    alike = ["pde.dealiasing=two_thirds", "+data.fine.dealiasing=two_thirds", "+data.fine.filter_rate=0.0"]
    run_job(composed(["+experiment=kolmogorov", *SMALL_FLOW, cache, *alike, "accelerate=false"]), tmp_path / "first")
    others = ["pde.dealiasing=none", "pde.filter_rate=9", f"hydra.run.dir={tmp_path / 'new'}"]
    assert cli("evaluate", f"run={tmp_path / 'first'}", cache, *others).code == 0
    first, new = (closure.load(tmp_path / name).settings["data"] for name in ("first", "new"))
    assert new["fine"] == first["fine"] and new["digest"] == first["digest"]


@pytest.mark.parametrize("choices", [[], ["network=convolutional"], ["network=flow", "model=corrector"]])
def test_a_staggered_forecast_has_no_divergence(choices, cache, tmp_path):
    run_job(composed(["+experiment=kolmogorov_energy", *SMALL_FLOW, cache, *choices]), tmp_path)
    trained = closure.load(tmp_path)
    future = trained.forecast(trained.data().snapshots[:, :1], 8)[:, -1]
    assert closure.StaggeredFlow(trained.grid).divergence(future).abs().max() < 1e-5 * future.abs().max()


@pytest.mark.parametrize(
    "network", ["smagorinsky", "leith", "dynamic_smagorinsky", "gradient_model", "backscatter", "exponential_filter"]
)
def test_constants_are_fitted_on_validation_data(network, cache, tmp_path):
    overrides = ["+experiment=kolmogorov_energy", *SMALL_FLOW, cache, f"network={network}", "training=constants"]
    result = run_job(composed(overrides), tmp_path)
    tried = [float(line.rpartition(",")[2]) for line in (tmp_path / "history.csv").read_text().splitlines()[1:]]
    assert len(set(tried)) == 3 and result["validation"]["rmse"]["value"] == pytest.approx(min(tried), rel=1e-5)


def test_the_forecasts_of_a_direct_search_count_as_work_for_the_kernels(cache, tmp_path):
    search = ["network=smagorinsky", "training=constants", "training.updates=14", "training.unroll=1"]
    result = run_job(composed(["+experiment=kolmogorov_energy", *SMALL_FLOW, cache, *search]), tmp_path)
    assert result["route"]["training"] == "kernels"


def test_the_direct_search_finds_a_minimum_and_resumes():
    vector = torch.tensor([1.0, -1.0], dtype=torch.float64)
    search = DirectSearch(vector)
    for _ in range(60):
        state, search = search.state_dict(), DirectSearch(vector)
        search.load_state_dict(state)
        search.step()
        search.tell(float((vector - torch.tensor([3.0, -0.4])).square().sum()))
    assert vector.tolist() == pytest.approx([3, -0.4], abs=0.02)


def test_the_example_in_2d_learns(cli, tmp_path, monkeypatch):
    assert cli("init", "plane", "dimensions=2").code == 0
    monkeypatch.chdir(tmp_path / "plane")
    sizes = [f"data.{split}={{trajectories:3,snapshots:6}}" for split in ("train", "validation", "test")]
    quick = ["pde.cells=[8,8]", "data.fine.cells=[24,24]", "training.updates=30", "training.unroll=1", "figures=false"]
    outcome = cli("train", "--config-dir", "configs", "+experiment=mine", *sizes, *quick, "hydra.run.dir=run")
    assert outcome.code == 0, outcome.err
    found = metrics(tmp_path / "plane/run")
    assert found["test"]["rmse"]["value"] < 0.9 * found["baseline"]["rmse"]["value"]


def test_a_file_of_a_flow_is_checked_against_its_equation(cache, tmp_path):
    grid = closure.Grid((24, 16), (2 * math.pi, math.pi))
    model = closure.ContinuousModel(
        closure.NavierStokes(grid, 0.05), closure.FixedSolver(closure.ETDRK(4), 0.025), 0.05
    )
    fields = closure.Simulation(model, closure.RandomFlow(2.0), lambda u: u).run([0], 5, 6).snapshots[:, :, 0]
    axes = {"t": 0.05 * np.arange(6), "x": grid.centres(0).flatten(), "y": grid.centres(1).flatten()}
    np.savez(tmp_path / "flow.npz", w=fields, **axes)
    settings = {
        "+experiment": "own_data",
        "data.path": tmp_path / "flow.npz",
        "data.cache_dir": tmp_path,
        "figures": False,
    }
    settings |= {"pde": "navier_stokes", "pde.cells": [12, 8], "network": "flow", "training.updates": 2}
    trained = closure.train(settings | {"pde.viscosity": 0.05}, tmp_path / "run")
    torch.testing.assert_close(
        trained.data("train").snapshots[0].double(),
        closure.spectral_centred(fields[0, :, None], (12, 8)),
        atol=1e-5,
        rtol=0,
    )
    with pytest.raises(closure.SetupError, match="does not satisfy"):
        closure.train(settings | {"pde.viscosity": 0.5}, tmp_path / "wrong")


def test_a_staggered_file_trains_and_exports(cache, tmp_path):
    equation = closure.StaggeredFlow(closure.Grid((16, 16), 2 * math.pi), 0.05)
    model = closure.ContinuousModel(equation, closure.FixedSolver(closure.RungeKutta("RK4")), 0.05)
    u, v = closure.Simulation(model, closure.RandomFlow(1.5), lambda u: u).run([0], 5, 6).snapshots.unbind(2)
    axes, x = ("run", "t", "x", "y"), equation.grid.centres(0).flatten().numpy()
    stored = xarray.Dataset(
        {"u": (axes, u.numpy()), "v": (axes, v.numpy())}, {"t": 0.05 * np.arange(6), "x": x, "y": x}
    )
    stored.to_netcdf(path := tmp_path / "flow.nc")
    settings = {"+experiment": "own_data", "data.path": path, "data.variable": ["u", "v"], "data.cache_dir": tmp_path}
    settings |= {"pde": "kolmogorov_staggered", "data.filter": "face_average", "pde.cells": [8, 8], "figures": False}
    settings |= {"pde.viscosity": 0.05, "pde.drag": 0, "pde.forcing": 0, "training.updates": 1}
    runs = [closure.train(settings | {"network": x}, tmp_path / x) for x in ("auto", "skew_symmetric", "flow")]
    assert len({round(run.metrics["baseline"]["rmse"]["value"], 6) for run in runs}) == 1
    state = runs[1].data().snapshots[:, 0]
    assert (state * runs[1].term(state)).sum() < 0
    assert runs[0].export(tmp_path / "weights.nc")["constraint"] == "zero divergence"
    runs[2].export(tmp_path / "flow.pt")
    torch.testing.assert_close(load_torchscript(tmp_path / "flow.pt")(state), runs[2].term(state))
    with pytest.raises(closure.SetupError, match="but the file calls it"):
        closure.inspect(path, {"data.variable": "u", "data.axes": ["trajectory", "time", "y", "x"]})
