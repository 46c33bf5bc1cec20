"""One Burgers closure in each format, run as another program would run it, and its term in Python."""

import io
import json
import shutil
import subprocess
import sys

import netCDF4
import numpy as np
import pytest
import torch
from app_support import SMALL_WORK, composed
from export_support import ROOT, documented_function
from torch.jit._serialization import load as load_torchscript

import closure
from closure.app.config import stored
from closure.app.config.schema import SPLITS
from closure.app.run.description import describe
from closure.app.run.folder import RunFolder
from closure.app.run.job import run_job
from closure.app.run.trained import TrainedModel

BURGERS = [
    "+experiment=burgers_closure",
    *SMALL_WORK,
    *(f"data.{split}={{trajectories:2,snapshots:6}}" for split in SPLITS),
    *("pde.cells=16", "pde.viscosity=0.01", "data.fine.cells=32", "data.solver={method:euler,step:0.002}"),
    *("solver=rk4", "solver.step=0.01", "network.hidden=[3,2]", "scaling.input_shift=0.2", "scaling.last_layer_gain=1"),
    *("units={shift:[0.3],scale:[1.2],term:[0.1],network:true}", "training.updates=2", "training.optimiser=adam"),
    "accelerate=false",
]
CONDITIONED = {
    "data.condition_axes": {"nu": [], "f": ["time", "space"]},
    "model.conditions": ["nu", "f"],
    "units.conditions": {"nu": [0.5, 0.1], "f": [1.0, 2.0]},
}
DEFECTS = {"model.kind": "discrete", "model.memory": 2, "model.defects": True}


@pytest.fixture(scope="module")
def trained(cache, tmp_path_factory):
    folder = tmp_path_factory.mktemp("burgers")
    run_job(composed([*BURGERS, cache]), folder)
    return closure.load(folder)


@pytest.fixture(scope="module")
def past(trained):
    return trained.data().snapshots.float()


@pytest.fixture
def variant(trained, monkeypatch):
    """Gives the run with other settings, and with initial weights."""
    monkeypatch.setattr(RunFolder, "load_weights", lambda *_: None)
    return lambda changes: TrainedModel(stored.read(trained.folder).replacing(changes), RunFolder(trained.folder))


@pytest.fixture(scope="module")
def fortran(tmp_path_factory):
    if not (shutil.which("gfortran") and shutil.which("nf-config")):
        pytest.skip("The Fortran example needs gfortran and nf-config, which is in libnetcdff-dev.")
    folder = tmp_path_factory.mktemp("fortran")
    (folder / "examples").symlink_to(ROOT / "examples")
    lines = (ROOT / "docs" / "export.md").read_text("utf-8").splitlines()
    (command,) = (line for line in lines if line.startswith("gfortran "))
    subprocess.run(command.replace("-O2", "-fcheck=all -std=f2018"), shell=True, cwd=folder, check=True)
    return lambda *arguments: subprocess.run([folder / "burgers", *map(str, arguments)], capture_output=True, text=True)


def assert_near(found, expected, share=1e-5):
    found = torch.as_tensor(found)
    assert found.shape == expected.shape and (found - expected).abs().max() < share * expected.abs().max()


def assert_no_paths(path):
    content = path.read_bytes()
    assert not [place for place in (ROOT, sys.prefix, path.parent) if str(place).encode() in content]


def assert_gives_the_term(run, trained, past):
    u = past[:, 0]
    assert_near(run(u), trained.term(u))
    assert_near(run(u[:1].repeat(1, 1, 3)), trained.term(u[:1]).repeat(1, 1, 3))


def test_onnx_runtime_gives_the_term_on_any_grid(trained, past, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    trained.export(path := tmp_path / "closure.onnx")
    session = onnxruntime.InferenceSession(path)
    assert_gives_the_term(lambda u: session.run(None, {"inputs": u.numpy()})[0], trained, past)
    documented_function("check_onnx")(path)
    assert_no_paths(path)


@pytest.mark.filterwarnings("ignore:`torch.jit")
def test_torchscript_gives_the_term_on_any_grid_and_the_command_says_what_it_is_valid_for(cli, trained, past, tmp_path):
    outcome = cli("export", trained.folder, "closure.pt")
    assert outcome.code == 0, outcome.err
    for words in ("any number", "du/dt", "finite_volume_jameson", "rk4 at a step of 0.0078125", "block_average"):
        assert words in outcome.out
    assert_gives_the_term(load_torchscript("closure.pt"), trained, past)
    assert_no_paths(tmp_path / "closure.pt")


@pytest.mark.filterwarnings("ignore:`torch.jit")
def test_a_torchscript_step_takes_its_conditions_as_tensors(variant, past, tmp_path):
    model = variant(CONDITIONED | {"solver.method": "euler", "solver.step": None})
    model.export(tmp_path / "step.pt", "step")
    nu, f = torch.tensor([0.4, 0.6]), past[:, :, 0]
    future = model.forecast(past[:, :2], 1, conditions={"nu": nu, "f": f})
    assert_near(load_torchscript(tmp_path / "step.pt")(past[:, 1], torch.zeros(2), nu, f[:, :4]), future[:, 0])


def test_the_fortran_example_gives_the_term_and_tracks_the_forecast(fortran, trained, past, tmp_path):
    trained.export(path := tmp_path / "weights.nc")
    assert_no_paths(path)
    with netCDF4.Dataset(path) as file:
        start, output = (torch.tensor(file[name][...].data)[None] for name in ("test_input", "test_output"))
        assert json.loads(file.getncattr("closure.json"))["spacing"] == [file.spacing] == [1 / 16]
    assert_near(output, trained.term(start))
    result = fortran(path, 1)
    assert float(result.stderr.split()[-1]) < 1e-5
    assert_near(np.loadtxt(io.StringIO(result.stdout)), trained.forecast(start[None], 1).flatten())

    np.savetxt(tmp_path / "start.txt", past[0, 0, 0].repeat(2))
    future = trained.forecast(past[:1, :1], 20)[0, :, 0]
    assert_near(np.loadtxt(io.StringIO(fortran(path, 20, tmp_path / "start.txt").stdout)), future.repeat(1, 2))
    assert 20 * trained.dt * trained.term(past[:1, 0]).abs().max() > 0.1 * future.abs().max()  # so the term counts


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"solver.method": "tsit5", "network.activation": "relu"}, "solver=rk4"),
        (DEFECTS | {"network.activation": "gelu", "network.square": False}, "not a term of du/dt"),
        (CONDITIONED | {"network.activation": "silu", "network.difference": False}, '["field_0", "nu", "f"]'),
        ({"pde._target_": "closure.SkewSymmetricBurgers"}, "not closure.Burgers"),
        ({"network.rate_scale": 10.0}, "not a plain ConvNet"),
        ({"pde.boundary": "dirichlet"}, "between walls"),
    ],
)
def test_the_fortran_example_refuses_a_file_that_it_does_not_fit(fortran, variant, tmp_path, changes, cause):
    variant(changes).export(tmp_path / "weights.nc")
    result = fortran(tmp_path / "weights.nc", 1)
    assert result.returncode == 2 and cause in result.stderr and not result.stdout


def test_the_fortran_example_notices_a_changed_weight(fortran, trained, tmp_path):
    trained.export(tmp_path / "weights.nc")
    with netCDF4.Dataset(tmp_path / "weights.nc", "a") as file:
        file["weight_2"][0, 0, 0] += 0.01
    assert "fails its own test" in fortran(tmp_path / "weights.nc", 1).stderr


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("model.h5", {}, r"\.onnx \(ONNX\)"),
        ("nowhere/model.nc", {}, "no folder"),
        ("model.nc", {"part": "step"}, "no program"),
        ("model.pt", {"part": "network"}, "step, closure"),
        ("model.pt", {"batch": 0}, "at least 1"),
        ("model.onnx", {}, r"neural-closure\[onnx\]"),
    ],
)
def test_a_bad_request_writes_nothing(trained, tmp_path, monkeypatch, name, options, cause):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(closure.SetupError, match=cause):
        trained.export(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_only_an_earlier_export_is_replaced(trained, variant, tmp_path):
    with pytest.raises(closure.SetupError, match="no exported model"):
        trained.export(trained.folder / "best.pt")
    trained.export(path := tmp_path / "weights.nc")
    variant({"pde.viscosity": 0.02}).export(path)
    with netCDF4.Dataset(path) as file:
        assert file.equation_viscosity == 0.02


def test_an_argument_that_names_a_file_loses_its_folder(trained):
    settings = stored.read(trained.folder).replacing({"network.tables": ["/home/me/a.npy", "~/b.npy"]})
    assert describe(settings, "closure")["network_arguments"]["tables"] == ["a.npy", "b.npy"]


@pytest.mark.parametrize(
    "changes", [{}, {"model.memory": 2, "model.warmup": 3}, {"model.kind": "discrete"}, DEFECTS], ids=str
)
def test_the_term_is_what_the_model_adds_to_an_euler_step(variant, past, changes):
    model = variant(CONDITIONED | changes | {"solver.method": "euler", "solver.step": None, "dtype": "float64"})
    given = {"time": [1.0, 2.0], "conditions": {"nu": [0.4, 0.6], "f": past[:, :, 0].numpy()}}
    past, physics = past[:, :4].double(), closure.Burgers(model.grid, 0.01)
    added = (model.forecast(past, 1, **given)[:, 0] - past[:, -1]) / model.dt - physics(None, past[:, -1])
    assert_near(model.term(past.numpy(), **given), added, 1e-10)


def test_the_named_channels_of_a_model_with_memory_give_its_term(variant, past, tmp_path):
    model = variant(DEFECTS | {"solver.step": None})
    about = model.export(tmp_path / "closure.pt2", "closure")
    channels = {f"field_0{age}": past[:, n] for n, age in enumerate(["[-2]", "[-1]", ""])}
    for n, age in enumerate(["[-1]", ""]):
        channels[f"defect_field_0{age}"] = (past[:, n + 1] - model.model.predictor(0, past[:, n])) / model.dt
    inputs = torch.cat([channels[name] for name in about["input_channels"]], 1)
    assert_near(torch.export.load(tmp_path / "closure.pt2").module()(inputs), model.term(past[:, :3]), 1e-4)
    assert_no_paths(tmp_path / "closure.pt2")


@pytest.mark.filterwarnings("ignore:`torch.jit")
def test_with_inflow_the_term_needs_the_ghost_cells_that_the_file_counts(variant, past, tmp_path):
    model = variant({"pde.boundary": "inflow", "data.condition_axes": {"inflow": ["time"]}})
    ghosts, u = model.export(tmp_path / "closure.pt")["ghosts"], past[:, 0]
    extended = torch.cat([2 * 0.7 - u[..., :ghosts].flip(-1), u, u[..., -ghosts:].flip(-1)], -1)
    term = load_torchscript(tmp_path / "closure.pt")(extended)[..., ghosts:-ghosts]
    assert_near(term, model.term(u, conditions={"inflow": [[0.7, 0.9]]}))


@pytest.mark.parametrize(
    ("changes", "shape", "options", "cause"),
    [
        ({}, (2, 16), {}, r"\(batch, 1, 16\)"),
        ({}, (2, 1, 17), {}, r"\(batch, 1, 16\)"),
        ({}, (2, 1, 16), {"time": [0, 1, 2]}, "each of 2 samples"),
        (CONDITIONED, (2, 1, 16), {}, "needs the condition nu"),
        (DEFECTS, (2, 1, 16), {}, "last 3 snapshots"),
        (DEFECTS, (2, 2, 1, 16), {}, "reads 3 past snapshots"),
        ({"model.kind": "direct"}, (2, 1, 16), {}, "no term"),
    ],
)
def test_the_term_refuses_what_it_cannot_answer(variant, changes, shape, options, cause):
    with pytest.raises(closure.SetupError, match=cause):
        variant(changes).term(np.zeros(shape), **options)
