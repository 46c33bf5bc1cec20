"""Refuses a job that cannot work before it has cost any time."""

import math
import tempfile
from pathlib import Path

import numpy as np
import psutil
import torch

from closure.app import build, datasets, diagnostics, tensorboard, user_code
from closure.app.settings import Settings
from closure.errors import SetupError, require_choice, require_count, require_positive, require_range
from closure.models import Model
from closure.modules import example_weight, seeded, trainable
from closure.rollout import advance
from closure.training import PENALTIES, Stage
from closure.training.update import require_trainable
from closure.training.validation import forecast_test
from closure.units import WithNetwork

CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")
# Rough counts of the arrays of one shape that are alive at once.
COPIES_OF_DATA, COPIES_OF_FINE_CELL, COPIES_OF_WINDOW, COPIES_OF_WEIGHTS = 4, 1000, 10, 10


def _require_memory(needed: float, what: str, remedy: str, device: torch.device | None = None) -> None:
    if device is not None and device.type == "cuda":
        limit = torch.cuda.get_device_properties(device).total_memory
    else:
        limit = psutil.virtual_memory().total
        if CGROUP_LIMIT.exists() and (text := CGROUP_LIMIT.read_text().strip()).isdigit():
            limit = min(limit, int(text))
    if needed > limit:
        raise SetupError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, and there is {limit / 1e9:.1f} GB. {remedy}"
        )


def require_writable(path: Path, key: str) -> None:
    """Whether the folder exists or not. Nothing is left behind."""
    try:
        nearest = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise SetupError(f"Cannot write in {path}: {error.strerror}. Choose another folder with {key}=DIR.") from None


def require_room_for_data(settings: Settings) -> None:
    data = settings["data"]
    require_count("data.stride", data["stride"])
    cells, fine_cells = (
        math.prod(build.grid(spec, name).shape)
        for name, spec in (("pde", settings["pde"]), ("data.fine", data["fine"]))
    )
    snapshots = sum(
        datasets.length(settings, split) * data["stride"] * data[split]["trajectories"] for split in datasets.SPLITS
    )
    snapshots += (len(datasets.shifts(settings)) - 1) * data["train"]["snapshots"] * data["train"]["trajectories"]
    trajectories = max(data[split]["trajectories"] for split in datasets.SPLITS)
    needed = 8 * (
        COPIES_OF_DATA * snapshots * cells + (COPIES_OF_FINE_CELL + COPIES_OF_DATA * trajectories) * fine_cells
    )
    if datasets.is_file(settings):  # which is read a block at a time
        needed = 2 * snapshots * cells * build.dtype(data["dtype"], "data.dtype").itemsize
    _require_memory(needed, "The data", "Use fewer trajectories, snapshots or cells.")


def check_data(settings: Settings, splits: tuple[str, ...] = datasets.SPLITS) -> None:
    build.snapshot_interval(settings)
    require_room_for_data(settings)
    build.equation(settings["pde"])
    build.coarsening(settings)
    if len(datasets.shifts(settings)) > 1 and "train" in splits and not datasets.is_uniform(settings):
        raise SetupError("The equation depends on position, so shifted data would not solve it. Set data.shifts=1.")
    if not datasets.is_file(settings):
        simulation = datasets.simulation(settings)
        start = simulation.initial_condition(simulation.model.equation, np.random.default_rng(0))
        simulation.observe(torch.as_tensor(start)[None])
    if not all(datasets.path(settings, split).is_file() for split in splits):
        require_writable(datasets.path(settings, "test").parent, "data.cache_dir")


def require_room_for_network(settings: Settings) -> None:
    count, device = build.parameter_count(settings), build.device(settings["device"])
    _require_memory(
        8 * COPIES_OF_WEIGHTS * count, f"A network of {count:,} parameters", "Narrow network.hidden.", device
    )


def _check_root_keys(settings: Settings) -> None:
    require_choice("protocol", settings["protocol"], "fast", "thesis")
    require_choice("accelerate", settings["accelerate"], "auto", True, False)
    for key in ("figures", "tensorboard", "trust_code"):
        require_choice(key, settings[key], True, False)
    require_count("forecasts", settings["forecasts"], 0)
    require_positive("checkpoint_seconds", settings["checkpoint_seconds"])
    require_choice("published.metric", settings["published"]["metric"], None, "vpt", "rmse")
    if settings["published"]["value"] is not None:
        require_range("published.value", settings["published"]["value"])
    if settings["tensorboard"]:
        tensorboard.require_installed()


def checked_model(settings: Settings, will_train: bool) -> Model:
    """The model, once everything that the job will do with it is known to be possible."""
    _check_root_keys(settings)
    device = build.device(settings["device"])
    check_data(settings, datasets.SPLITS if will_train else ("test",))
    require_room_for_network(settings)
    model, evaluation = build.model(settings), build.evaluation(settings)
    if "network" in user_code.own_sections(settings):
        _try_network(settings, model)
    if user_code.own_sections(settings, ("pde", "network")):
        _require_repeatable(settings)
    diagnostics.check(settings, model)
    evaluation.scored(torch.zeros(1, 1, model.observed, *build.grid(settings["pde"]).shape))
    if model.warmup > evaluation.context:
        raise SetupError(
            f"The model reads {model.warmup} past snapshots, but test forecasts are given {evaluation.context}. "
            f"Set evaluation.context={model.warmup}."
        )
    _require_window(settings, "test", evaluation.window, None, "evaluation.steps")
    for stage in build.stages(settings) if will_train else ():
        stage.loss(model)
        if stage.mirror:
            _require_mirror_symmetry(settings)
        require_trainable(stage, trainable(model))
        if stage.penalty:
            PENALTIES[stage.penalty](model)
        _require_window(settings, "train", stage.window(model), stage.snapshots, "training.unroll")
        test = forecast_test(stage, model, evaluation)
        window, key = (test.window, "training.validation_steps") if test else (stage.window(model), "training.unroll")
        _require_window(settings, "validation", window, stage.validation_snapshots, key)
        _check_update(settings, model, stage, device)
    return model


@torch.no_grad()
def _try_network(settings: Settings, model: Model) -> None:
    """Catches an output of the wrong shape, which broadcasting could hide."""
    spec, shape = settings["model"], build.grid(settings["pde"]).shape

    def check(network: torch.nn.Module, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
        batch, channels, *space = inputs[0].shape
        expected = (batch, channels if spec["kind"] == "continuous" else model.observed + spec["latent"], *space)
        if output.shape != expected:
            raise SetupError(
                f"{type(network).__name__} gives the shape {tuple(output.shape)} where {expected} is needed. Let it "
                "take the arguments inputs and outputs, which are its numbers of channels, and pad with grid.pad."
            )

    state = model.initial_state(torch.zeros(3, model.observed, *shape, dtype=build.dtype(settings["dtype"])))
    with WithNetwork.within(model).network.register_forward_hook(check):
        advance(model, state, 1, torch.zeros(3))


@torch.no_grad()
def _require_repeatable(settings: Settings) -> None:
    """Loading a run builds its model again, which must then be the model that was scored."""
    first, second = build.model(settings), build.model(settings)
    with seeded(0):
        for parameter in trainable(first):  # a last layer of zeros would hide the others
            parameter.add_(0.1 * torch.randn_like(parameter))
        second.load_state_dict(first.state_dict())
        shape = (2, first.observed, *build.grid(settings["pde"]).shape)
        state = first.initial_state(torch.rand(shape, dtype=example_weight(first).dtype))

    def step(model: Model) -> torch.Tensor:
        with seeded(0):
            return advance(model, state, 1, torch.ones(2))[0].nan_to_num()

    expected = step(first)
    # A model that is random on every call cannot be judged.
    if not torch.equal(expected, step(second)) and torch.equal(expected, step(first)):
        raise SetupError(
            "Your equation or network differs each time that it is built, so a saved run could not be loaded. Give its "
            "random generator a seed, or keep what it draws with register_buffer."
        )


def _require_mirror_symmetry(settings: Settings) -> None:
    equation = build.equation(settings["pde"])
    if settings["pde"].get("subgrid") or not datasets.has_symmetry(settings, equation, lambda u: -u.flip(-1)):
        raise SetupError("-u(-x) does not solve this equation when u(x) does. Set training.mirror=false.")


def _require_window(settings: Settings, split: str, window: int, used: int | None, key: str) -> None:
    stored = datasets.length(settings, split)
    limit_key = "training.snapshots" if split == "train" else "training.validation_snapshots"
    size_key = f"the {split} share in data.split" if datasets.is_file(settings) else f"data.{split}.snapshots"
    if used is not None and used > stored:
        raise SetupError(f"{limit_key} is {used}, but the {split} data has {stored}. Lower it, or raise {size_key}.")
    if window > (used or stored):
        raise SetupError(
            f"A window of {window} snapshots is longer than the {used or stored} of each {split} trajectory. "
            f"Lower {key}, or raise {limit_key if used else size_key}."
        )


def _check_update(settings: Settings, model: Model, stage: Stage, device: torch.device) -> None:
    shape, dtype = build.grid(settings["pde"]).shape, build.dtype(settings["dtype"])
    state = model.initial_state(torch.zeros(1, model.observed, *shape, dtype=dtype))
    per_step = COPIES_OF_WINDOW * state.nbytes
    # The kernels and checkpointing keep only states; plain backpropagation keeps every intermediate.
    if not stage.checkpoint and (device.type == "cuda" or not settings["accelerate"]):
        saved: dict[int, torch.Tensor] = {}

        def keep(tensor: torch.Tensor) -> torch.Tensor:
            if tensor.shape[:1] == (1,) and tensor.grad_fn is not None:
                saved[tensor.data_ptr()] = tensor
            return tensor

        if settings["gradient"]["method"] != "forward_sensitivity":
            with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
                advance(model, state.requires_grad_(), 1, torch.zeros(1))
        per_step += sum(tensor.nbytes for tensor in saved.values())
    available = settings["data"]["train"]["trajectories"] * datasets.length(settings, "train")
    batch = stage.batch_size if stage.updates else min(stage.batch_size, available)
    remedy = "Lower training.batch_size or training.unroll, or set gradient.checkpoint=true."
    _require_memory(per_step * batch * stage.window(model), "One update", remedy, device)
