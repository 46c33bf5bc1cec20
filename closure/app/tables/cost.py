"""How much work a job is: as a count, which orders the jobs, and in seconds on one core, for a dry run."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from statistics import fmean

import torch

from closure.app.build import datasets, equations, models
from closure.app.config.schema import Resolved
from closure.data import Trajectories
from closure.evaluation import Evaluation
from closure.models import Model
from closure.modules import count_numbers, seeded
from closure.rollout import rollout
from closure.tensors import one_thread
from closure.training import Stage
from closure.training.batches import Batches
from closure.training.update import Update
from closure.training.validation import forecast_test

SECONDS_PER_JOB = 5.0  # to prepare the kernels and draw the figures
TIMED_STEPS, TIMED_FORECASTS = 12, 8
# Calls before the one that is timed. The accelerator checks the first two.
WARM_UP_CALLS, SECONDS_OF_A_LONG_CALL = 2, 3.0


def size(settings: Resolved, model: Model) -> float:
    """Weights times cells times steps of training."""
    steps = sum(updates * stage.batch_size * stage.window(model) for stage, updates in _stages(settings, model))
    return steps * count_numbers(list(model.parameters())) * math.prod(equations.grid(settings).shape)


def seconds(settings: Resolved, model: Model) -> float:
    """From a few updates and forecasts on gentle states. It spoils the weights of `model`."""
    evaluation = models.evaluation(settings)
    with one_thread(), seeded(0), equations.trying(settings), datasets.accelerator_for(settings).active():
        past = _gentle_data(settings, model, TIMED_FORECASTS, model.warmup).snapshots
        with torch.no_grad():
            per_step = _timed(lambda: rollout(model, past, TIMED_STEPS)) / len(past) / (TIMED_STEPS + model.warmup - 1)
        splits = [split for split in ("validation", "test") if split in settings.splits]
        steps = sum(_forecast_steps(settings, split, evaluation) for split in splits)
        total = SECONDS_PER_JOB
        for stage, updates in _stages(settings, model):
            total += updates * _seconds_per_update(settings, model, stage, updates / _updates(settings, stage, model))
            interval = stage.validate_every * (
                1 if stage.updates else _updates(settings, stage, model) / (stage.epochs or 1)
            )
            count = updates if stage.optimiser == "nelder_mead" else math.ceil(updates / interval)
            steps += count * _validation_steps(settings, model, stage, evaluation)
    return total + steps * per_step


def _stages(settings: Resolved, model: Model) -> Iterator[tuple[Stage, float]]:
    """Each with the updates that it gets."""
    allowed = math.inf if settings.training.max_updates is None else settings.training.max_updates
    for stage in models.stages(settings) if settings.will_train else ():
        if updates := min(allowed, _updates(settings, stage, model)):
            allowed -= updates
            yield stage, updates


def _seconds_per_update(settings: Resolved, model: Model, stage: Stage, share: float) -> float:
    """Over the first `share` of the stage."""
    unroll = fmean(stage.predicted_snapshots(share * (i + 0.5) / 10) for i in range(10))
    timed = max(1, min(TIMED_STEPS, round(unroll)))
    short = replace(stage, unroll=timed, ramp=False, updates=1, epochs=None, snapshots=None, learning_rate=1e-9)
    data = _gentle_data(settings, model, stage.batch_size, short.window(model) + 4)  # for finite differences
    update, batch, given = Update(model, short), Batches(short, model, data, [0])(0), model.warmup - 1
    return _timed(lambda: update(*batch)) * (given + (unroll or 1)) / (given + timed)


def _gentle_data(settings: Resolved, model: Model, count: int, length: int) -> Trajectories:
    shape = (count, length, model.observed, *equations.state_grid(settings).shape)
    states, units = 0.01 * torch.randn(shape, dtype=models.dtype(settings)), models.evaluation(settings).units
    states = units.of_states().physical(states.flatten(0, 1)).view(shape) if units else states
    return Trajectories(states, model.dt, torch.zeros(count, dtype=torch.float64), states)


def _timed(action: Callable[[], object]) -> float:
    for call in range(WARM_UP_CALLS + 1):
        started = time.perf_counter()
        action()
        if (elapsed := time.perf_counter() - started) > SECONDS_OF_A_LONG_CALL and call:
            break
    return elapsed


def _validation_steps(settings: Resolved, model: Model, stage: Stage, evaluation: Evaluation) -> float:
    own = Evaluation(stage.window(model) - 1 or 1, window_stride=stage.predicted_snapshots() or 1)
    steps = _forecast_steps(
        settings, "validation", forecast_test(stage, model, evaluation) or own, stage.validation_snapshots
    )
    return steps * min(1, (stage.validation_trajectories or math.inf) / settings.data.validation.trajectories)


def _forecast_steps(settings: Resolved, split: str, evaluation: Evaluation, used: int | None = None) -> float:
    window = min(evaluation.window, used or datasets.length(settings, split))
    return (window - 1) * _windows(settings, split, used, window, evaluation.window_stride)


def _windows(settings: Resolved, split: str, used: int | None, window: int, stride: int | None) -> int:
    length = used or datasets.length(settings, split)
    return getattr(settings.data, split).trajectories * ((length - window) // (stride or length) + 1)


def _updates(settings: Resolved, stage: Stage, model: Model) -> int:
    tiles = _windows(settings, "train", stage.snapshots, stage.window(model), stage.predicted_snapshots() or 1)
    tiles *= settings.data.shifts * (1 + stage.mirror)
    return stage.updates or (stage.epochs or 0) * math.ceil(tiles / stage.batch_size)
