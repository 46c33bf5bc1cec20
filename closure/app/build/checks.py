"""Refuses a run that cannot work before it has cost any time."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from closure import resources
from closure.app.build import climates, datasets, equations, models, own_measures, simulations, symmetries
from closure.app.build.placement import placement
from closure.app.config.schema import SPLITS, Resolved
from closure.calibration import probes
from closure.data import storage
from closure.data.generation import CHUNK_SIZE
from closure.errors import SetupError
from closure.evaluation import diagnostics
from closure.models import Model
from closure.modules import trainable
from closure.reporting import tensorboard
from closure.training import PENALTIES, Stage
from closure.training.update import require_trainable
from closure.training.validation import forecast_test

# Rough counts of the arrays of one shape that are alive at once.
COPIES_OF_DATA, COPIES_OF_FINE_CELL, COPIES_OF_WINDOW, COPIES_OF_WEIGHTS = 4, 1000, 10, 10


def require_room_for_data(settings: Resolved) -> None:
    data, splits = settings.data, [getattr(settings.data, split) for split in SPLITS]
    cells, fine_cells = (math.prod(equations.grid(settings, fine).shape) for fine in (False, True))
    snapshots = sum(split.snapshots * split.trajectories for split in splits)
    snapshots += (len(simulations.shifts(settings)) - 1) * data.train.snapshots * data.train.trajectories
    together = min(max(split.trajectories for split in splits), math.ceil(CHUNK_SIZE[False] / fine_cells))
    fine_copies = COPIES_OF_FINE_CELL + COPIES_OF_DATA * together
    series = sum(len(axes) == 2 for axes in data.condition_axes.values())  # each is drawn whole on the fine grid
    fine_copies += COPIES_OF_DATA * series * together * (data.spin_up + max(x.snapshots for x in splits))
    if not data.path:  # which is read a block at a time
        resources.require_memory(
            8 * fine_copies * fine_cells, "The data", "Use fewer trajectories, snapshots or cells."
        )
    stored = snapshots * cells * getattr(torch, data.dtype).itemsize
    if storage.is_large(stored) and not (data.digest and datasets.path(settings, "train").is_file()):
        storage.require_disk(COPIES_OF_DATA * stored, Path(data.cache_dir).expanduser())


def require_room_for_network(settings: Resolved) -> None:
    count, device = models.parameter_count(settings), placement(settings).device
    what = f"A network of {count:,} parameters"
    resources.require_memory(8 * COPIES_OF_WEIGHTS * count, what, "Narrow network.hidden.", device)


def check_data(settings: Resolved, splits: Sequence[str] = SPLITS) -> None:
    require_room_for_data(settings)
    equations.equation(settings)
    simulations.coarsening(settings)
    if settings.data.shifts > 1 and "train" in splits and not symmetries.is_uniform(settings):
        raise SetupError("The equation depends on position, so shifted data would not solve it. Set data.shifts=1.")
    if not settings.data.path:
        simulation = simulations.simulation(settings, "train")
        with equations.trying(settings, fine=True):
            start = simulation.initial_condition(simulation.model.equation, np.random.default_rng(0))
        simulation.observe(torch.as_tensor(start)[None])
    for path in (datasets.path(settings, split) for split in splits):
        if settings.data.digest and not path.is_file():
            resources.require_writable(path.parent, "data.cache_dir")


def checked_model(settings: Resolved) -> Model:
    """The model, once everything that the run will do with it is known to be possible."""
    with equations.trying(settings):
        model = _checked_model(settings)
    if settings.evaluation.domain_factor > 1:
        if settings.data.path or settings.pde.subgrid or settings.pde.boundary != "periodic":
            raise SetupError("evaluation.domain_factor needs generated, periodic data with no subgrid variable.")
        if "ensemble" in settings.evaluation.diagnostics:
            raise SetupError("The ensemble diagnostic needs validation data on the test domain. Leave out one of them.")
        require_room_for_data(settings.on_test_domain())
        models.on_test_domain(settings, model)
        _require_unstretched_starts(settings)
    return model


def _require_unstretched_starts(settings: Resolved) -> None:
    """Starts with as many waves in a longer domain would make an easier test."""

    def roughness(own: Resolved) -> float:
        fine = equations.equation(own, fine=True)
        u = simulations.starts(own).states(fine, [(simulations.seed(own, "test"), index) for index in range(8)])
        return float(u.diff().square().mean() / u.var(-1).mean()) ** 0.5

    if roughness(settings.on_test_domain()) < roughness(settings) / settings.evaluation.domain_factor**0.7:
        raise SetupError(
            "data.initial_condition stretches with the domain, so a longer one would be an easier test. Use "
            "closure.RandomWaves, or a function whose wavelengths do not depend on equation.grid.domain_extent."
        )


def _checked_model(settings: Resolved) -> Model:
    if settings.tensorboard:
        tensorboard.require_installed()
    check_data(settings, settings.splits)
    require_room_for_network(settings)
    model, evaluation, grid = models.model(settings), models.evaluation(settings), equations.state_grid(settings)
    if settings.network.is_own:
        probes.require_output_shape(model, grid, models.network_channels(settings)[1])
    if settings.pde.has_walls and settings.has_space:
        probes.require_ends_apart(models.network(settings), models.network_channels(settings)[0], grid)
    if settings.network.is_own or settings.pde.is_own:
        probes.require_repeatable(models.model(settings), models.model(settings), grid)
    diagnostics.check(settings.evaluation.shipped_diagnostics, model)
    if "climate" in settings.evaluation.diagnostics:
        climates.require_possible(settings.on_test_domain())
    needed = diagnostics.snapshots_needed(
        settings.evaluation.shipped_diagnostics, model, settings.evaluation.long_run_steps
    )
    if needed and settings.data.path and any("time" in axes for axes in settings.data.condition_axes.values()):
        _require_window(settings, model, "test", needed, None, "evaluation.long_run_steps")
    evaluation.scored(torch.zeros(1, 1, model.observed, *grid.shape))
    if model.warmup > evaluation.context:
        raise SetupError(
            f"The model reads {model.warmup} past snapshots, but test forecasts are given {evaluation.context}. "
            f"Set evaluation.context={model.warmup}."
        )
    _require_window(settings, model, "test", evaluation.window, None, "evaluation.steps")
    own_measures.check(settings, evaluation.steps)
    for stage in models.stages(settings) if settings.will_train else ():
        stage.loss(model)
        require_trainable(stage, trainable(model))
        if stage.penalty:
            PENALTIES[stage.penalty](model)
        _require_window(settings, model, "train", stage.window(model), stage.snapshots, "training.unroll")
        test = forecast_test(stage, model, evaluation)
        window, key = (test.window, "training.validation_steps") if test else (stage.window(model), "training.unroll")
        _require_window(settings, model, "validation", window, stage.validation_snapshots, key)
        _require_room_for_update(settings, model, stage)
    return model


def _require_window(settings: Resolved, model: Model, split: str, window: int, used: int | None, key: str) -> None:
    stored = datasets.length(settings, split)
    limit_key = "training.snapshots" if split == "train" else "training.validation_snapshots"
    size_key = f"the {split} share in data.split" if settings.data.path else f"data.{split}.snapshots"
    if used is not None and used > stored:
        raise SetupError(f"{limit_key} is {used}, but the {split} data has {stored}. Lower it, or raise {size_key}.")
    if window > (used or stored):
        key = "model.warmup" if model.warmup == settings.model.warmup >= (used or stored) else key
        raise SetupError(
            f"A window of {window} snapshots is longer than the {used or stored} of each {split} trajectory. "
            f"Lower {key}, or raise {limit_key if used else size_key}."
        )


def _require_room_for_update(settings: Resolved, model: Model, stage: Stage) -> None:
    state, device = probes.state_at_rest(model, equations.state_grid(settings), 1), placement(settings).device
    per_step = COPIES_OF_WINDOW * state.nbytes
    # The kernels and checkpointing keep only states; plain backpropagation keeps every intermediate.
    is_plain = device.type == "cuda" or not datasets.accelerator_for(settings).mode
    if is_plain and not stage.checkpoint and settings.gradient.method != "forward_sensitivity":
        per_step += probes.bytes_kept_by_autograd(model, state)
    available = settings.data.train.trajectories * datasets.length(settings, "train")
    batch = stage.batch_size if stage.updates else min(stage.batch_size, available)
    remedy = "Lower training.batch_size or training.unroll, or set gradient.checkpoint=true."
    resources.require_memory(per_step * batch * stage.window(model), "One update", remedy, device)
