"""Whole runs on a GPU, against the same on the CPU."""

import pytest
import torch
from app_support import SMALL_DATA, SMALL_FLOW, SMALL_OCEAN, SMALL_WORK, composed
from own_problems import WAVES, in_empty_folder, ratio, rmse, simulate, train_network, train_on
from test_any_module import NETWORKS
from test_reference_data import HEATED
from torch import nn

import closure
from closure import checkpoints
from closure.app.config.schema import Config
from closure.app.run.experiment import Experiment
from closure.app.run.job import run_job

pytestmark = [in_empty_folder, pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")]
ADAM = {"training.optimiser": "adam"}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"training.optimiser": "gauss_newton", "dtype": "float64", "network.hidden": [2], "training.max_updates": 2},
        ADAM | {"model": "recurrent", "network": "gru", "model.warmup": 3},
        ADAM | {"solver": "tsit5", "solver.adaptive": True, "training.starts": 2},
        ADAM | {"evaluation.diagnostics": ["lyapunov", "long_run", "balance", "ensemble", "input_sensitivity", "cost"]},
    ],
    ids=["default", "gauss_newton", "recurrent", "adaptive", "diagnostics"],
)
def test_a_run_scores_as_on_the_cpu(settings):
    arrays = {"p": 1e3 * WAVES, "q": 1e-3 * (1 + WAVES[::-1])}
    common = {"data.variable": ["p", "q"], "evaluation.long_run_steps": 8, "accelerate": False} | settings
    on_cpu = train_on(arrays, common, updates=20)
    on_gpu = train_on(arrays, common | {"device": "cuda", "accelerate": "auto", "figures": True}, updates=20)
    assert rmse(on_gpu) == pytest.approx(rmse(on_cpu), rel=0.02)


SMALL_1D = [*SMALL_DATA, *SMALL_WORK]
SHIPPED = {
    "kolmogorov": [*SMALL_FLOW, "evaluation.diagnostics=[long_run,balance,cost]", "evaluation.long_run_steps=6"],
    "kolmogorov_best": [*SMALL_FLOW, "evaluation.context=2", "model.warmup=2"],
    "kolmogorov_energy": SMALL_FLOW,
    "qg_eddy": SMALL_OCEAN,
    "burgers_forced": SMALL_1D,
    "burgers_energy": SMALL_1D,
    "burgers_rom": [*SMALL_1D, "reduction.modes=4"],
    "kdv_energy": SMALL_1D,
    "l96_best": SMALL_1D,
}


@pytest.mark.parametrize("name", SHIPPED)
def test_an_experiment_and_its_data_are_as_on_the_cpu(name, cache, tmp_path, caplog):
    caplog.set_level("INFO")
    common = [f"+experiment={name}", *SHIPPED[name], cache]
    config = composed(common).replacing({"training.updates": 8, "training.ramp": False, "training.stages": {}})
    on_cpu = run_job(config.replacing({"accelerate": False}), tmp_path / "cpu")
    on_gpu = run_job(config.replacing({"device": "cuda", "data.device": "cuda", "figures": True}), tmp_path / "gpu")
    for part, tolerance in (("baseline", 1e-3), ("test", 0.02)):
        assert on_gpu[part]["rmse"]["value"] == pytest.approx(on_cpu[part]["rmse"]["value"], rel=tolerance)
    assert "cannot be captured" not in caplog.text


@pytest.mark.parametrize("network", NETWORKS)
def test_any_module_trains(network):
    settings = {"device": "cuda", "training.learning_rate": 0.1}
    assert ratio(train_network(network, {"u": WAVES}, settings, updates=150)) < 0.04


def test_an_update_that_copies_from_the_host_is_captured_and_trains_rightly(caplog):
    """`grid.centres().to(u)` copies from the host, which a CUDA graph cannot hold."""
    caplog.set_level("INFO")
    settings = HEATED | ADAM | {"pde.domain_extent": 6.0, "data.dt": 0.1, "accelerate": False}
    on_cpu = simulate(settings, updates=20)
    on_gpu = simulate(settings | {"device": "cuda", "accelerate": "auto"}, updates=20)
    assert rmse(on_gpu) == pytest.approx(rmse(on_cpu), rel=0.02)
    assert torch.cuda.current_stream() == torch.cuda.default_stream() and "cannot be captured" not in caplog.text


def test_a_loaded_model_keeps_all_its_digits():
    run = train_on({"u": WAVES}, {"network.hidden": [64, 64], "scaling.last_layer_gain": 1.0}, updates=1)
    assert torch.backends.cudnn.allow_tf32
    past = torch.from_numpy(WAVES[:, :1, None]).repeat(64, 1, 1, 1)
    on_gpu = closure.load(run.folder, device="cuda").forecast(past, 4)
    torch.testing.assert_close(on_gpu.cpu(), run.forecast(past, 4), rtol=0, atol=2e-6)


class Dropped(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Conv1d(1, 8, 3, padding=1, padding_mode="circular"), nn.Dropout(), nn.Conv1d(8, 1, 1))


def test_a_resumed_run_draws_the_random_numbers_of_an_unbroken_one(tmp_path, monkeypatch):
    unbroken = train_network(Dropped, {"u": WAVES}, ADAM | {"device": "cuda", "checkpoint_seconds": 1e-9})
    config = Config.of(unbroken.settings, unbroken._resolved.context)
    save = Experiment._save

    def save_and_stop(experiment, folder, trainer):
        save(experiment, folder, trainer)
        if trainer.progress.updates == 20:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Experiment, "_save", save_and_stop)
        run_job(config, tmp_path / "broken")
    run_job(config, tmp_path / "broken", reuse=True)
    torch.testing.assert_close(*(checkpoints.load(path / "last.pt") for path in (tmp_path / "broken", unbroken.folder)))
