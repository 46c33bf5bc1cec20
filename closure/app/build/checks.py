"""Refuses a run that cannot work before it has cost any time."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch

from closure import resources
from closure.app.build import datasets, equations, files, models, own_measures
from closure.app.config.schema import SPLITS, Resolved
from closure.calibration import probes
from closure.data import block_average
from closure.data.initial_conditions import draw_states
from closure.data.observation import Observation
from closure.equations import Equation
from closure.equations.probes import is_symmetric, times_between
from closure.errors import SetupError
from closure.evaluation import diagnostics
from closure.models import Model
from closure.modules import trainable
from closure.reporting import tensorboard
from closure.tensors import State
from closure.training import PENALTIES, Stage
from closure.training.update import require_trainable
from closure.training.validation import forecast_test
from closure.units import along_fields, deviation
from closure.walls import WalledGrid

# Rough counts of the arrays of one shape that are alive at once.
COPIES_OF_DATA, COPIES_OF_FINE_CELL, COPIES_OF_WINDOW, COPIES_OF_WEIGHTS = 4, 1000, 10, 10
TIMES_PER_SNAPSHOT = 4  # at which a symmetry is tried


def require_room_for_data(settings: Resolved) -> None:
    data, splits = settings.data, [getattr(settings.data, split) for split in SPLITS]
    cells, fine_cells = (math.prod(equations.grid(settings, fine).shape) for fine in (False, True))
    snapshots = sum(split.snapshots * split.trajectories for split in splits)
    snapshots += (len(datasets.shifts(settings)) - 1) * data.train.snapshots * data.train.trajectories
    fine_copies = COPIES_OF_FINE_CELL + COPIES_OF_DATA * max(split.trajectories for split in splits)
    series = sum(len(axes) == 2 for axes in data.condition_axes.values())  # each is drawn whole on the fine grid
    fine_copies += COPIES_OF_DATA * series * max(x.trajectories * (data.spin_up + x.snapshots) for x in splits)
    needed = 8 * (COPIES_OF_DATA * snapshots * cells + fine_copies * fine_cells)
    if data.path:  # which is read a block at a time
        needed = 2 * snapshots * cells * getattr(torch, data.dtype).itemsize
    resources.require_memory(needed, "The data", "Use fewer trajectories, snapshots or cells.")


def require_room_for_network(settings: Resolved) -> None:
    count, device = models.parameter_count(settings), resources.device(settings.device)
    what = f"A network of {count:,} parameters"
    resources.require_memory(8 * COPIES_OF_WEIGHTS * count, what, "Narrow network.hidden.", device)


def check_data(settings: Resolved, splits: Sequence[str] = SPLITS) -> None:
    require_room_for_data(settings)
    equations.equation(settings)
    datasets.coarsening(settings)
    if settings.data.shifts > 1 and "train" in splits and not is_uniform(settings):
        raise SetupError("The equation depends on position, so shifted data would not solve it. Set data.shifts=1.")
    if not settings.data.path:
        simulation = datasets.simulation(settings, "train")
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
    return model


def _checked_model(settings: Resolved) -> Model:
    if settings.tensorboard:
        tensorboard.require_installed()
    check_data(settings, SPLITS if settings.will_train else SPLITS[1:])
    require_room_for_network(settings)
    model, evaluation, grid = models.model(settings), models.evaluation(settings), equations.state_grid(settings)
    if settings.network.is_own:
        probes.require_output_shape(model, grid, models.network_channels(settings)[1])
    if settings.pde.has_walls and settings.has_space:
        probes.require_ends_apart(models.network(settings), models.network_channels(settings)[0], grid)
    if settings.network.is_own or settings.pde.is_own:
        probes.require_repeatable(models.model(settings), models.model(settings), grid)
    diagnostics.check(settings.evaluation.shipped_diagnostics, model)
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
        if stage.mirror and isinstance(grid, WalledGrid) and not grid.walls.is_antisymmetric:
            raise SetupError("-u(-x) does not meet these walls when u(x) does. Set training.mirror=false.")
        if stage.mirror and (
            settings.pde.subgrid
            or any(settings.data.condition_axes.values())
            or not _has_symmetry(settings, equations.equation(settings), _mirror)
        ):
            raise SetupError("-u(-x) does not solve this equation when u(x) does. Set training.mirror=false.")
        require_trainable(stage, trainable(model))
        if stage.penalty:
            PENALTIES[stage.penalty](model)
        _require_window(settings, model, "train", stage.window(model), stage.snapshots, "training.unroll")
        test = forecast_test(stage, model, evaluation)
        window, key = (test.window, "training.validation_steps") if test else (stage.window(model), "training.unroll")
        _require_window(settings, model, "validation", window, stage.validation_snapshots, key)
        _require_room_for_update(settings, model, stage)
    return model


def _mirror(u: State) -> State:
    return -u.flip(-1)


def is_uniform(settings: Resolved) -> bool:
    """Whether the equation is the same at every position of the fine grid."""
    if settings.pde.has_walls:
        return False
    with equations.trying(settings, fine=True):
        return _has_symmetry(settings, equations.physics(settings, fine=True), lambda u: u.roll(1, -1))


def _has_symmetry(settings: Resolved, equation: Equation, transform: Callable[[State], State]) -> bool:
    """Whether `transform` takes solutions of `equation` to solutions, over the times and sizes of the training data."""
    data, count = settings.data, settings.data.train.snapshots
    if data.path:
        with files.open_file(settings) as file:
            pairs, (first, last), count = file.pairs(data.dt), file.time_span(data.dt), len(file.times)
        states = block_average(pairs.snapshots[:, 0], equation.grid.shape)
    else:
        first, last, fine = 0.0, (data.spin_up + count) * data.dt, equations.equation(settings, fine=True)
        draws = draw_states(datasets.initial_condition(settings), fine, datasets.seed(settings, "train"), 2)
        states = Observation(equation.channels, equation.grid.shape)(torch.from_numpy(draws).double())
    # A smooth state could hide a term, such as one in the gradient of a field that starts uniform.
    noise = torch.rand(states.shape, generator=torch.Generator().manual_seed(0), dtype=states.dtype)
    states = states + 0.1 * along_fields(deviation(states), states) * noise
    return is_symmetric(equation, transform, times_between(first, last, TIMES_PER_SNAPSHOT * count), states)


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
    state, device = probes.state_at_rest(model, equations.state_grid(settings), 1), resources.device(settings.device)
    per_step = COPIES_OF_WINDOW * state.nbytes
    # The kernels and checkpointing keep only states; plain backpropagation keeps every intermediate.
    is_plain = device.type == "cuda" or not settings.accelerate
    if is_plain and not stage.checkpoint and settings.gradient.method != "forward_sensitivity":
        per_step += probes.bytes_kept_by_autograd(model, state)
    available = settings.data.train.trajectories * datasets.length(settings, "train")
    batch = stage.batch_size if stage.updates else min(stage.batch_size, available)
    remedy = "Lower training.batch_size or training.unroll, or set gradient.checkpoint=true."
    resources.require_memory(per_step * batch * stage.window(model), "One update", remedy, device)
