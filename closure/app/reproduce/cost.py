"""A rough time for a job on one core, from its count of operations. It orders the jobs and informs a dry run."""

import math
from statistics import fmean

import torch

from closure.app import build, datasets
from closure.app.settings import Settings
from closure.models import ContinuousModel, Model
from closure.modules import example_weight
from closure.training import Stage

OPERATIONS_PER_SECOND = 45e9
# The coarse equation, the activations and the solver cost about as much per cell as this many weights.
PHYSICS_AS_WEIGHTS = 400
SECONDS_PER_JOB = 2.0
SECONDS_PER_OPTIMISER_STEP = {"adam": 1e-3, "soap": 4e-3, "full_soap": 4e-3}
BACKPROP_PASSES, OTHER_GRADIENT_PASSES = 3, 5


def seconds(settings: Settings, model: Model, will_train: bool) -> float:
    cells = math.prod(build.grid(settings["pde"]).shape)
    weights = sum(parameter.numel() for parameter in model.parameters()) + PHYSICS_AS_WEIGHTS
    per_evaluation = 2 * cells * weights / OPERATIONS_PER_SECOND
    per_step = per_evaluation * _evaluations_per_step(model)
    evaluation = build.evaluation(settings)
    tests = _windows(settings, "test", None, evaluation.window, evaluation.window_stride)
    total = SECONDS_PER_JOB + tests * evaluation.window * per_step
    passes = BACKPROP_PASSES if settings["gradient"]["method"] == "backprop" else OTHER_GRADIENT_PASSES
    cap = settings["training"]["max_updates"]
    allowed = math.inf if cap is None else cap
    for stage in build.stages(settings) if will_train else ():
        updates = min(allowed, _updates(settings, stage, model))
        allowed -= updates
        steps = model.warmup - 1 + fmean(stage.predicted_snapshots(i / 10) for i in range(10))
        per_sample = (weights - PHYSICS_AS_WEIGHTS if stage.optimiser == "gauss_newton" else passes) * (
            steps * per_step or per_evaluation
        )
        total += updates * (SECONDS_PER_OPTIMISER_STEP.get(stage.optimiser, 0) + stage.batch_size * per_sample)
    return total


def _evaluations_per_step(model: Model) -> int:
    """On a state at rest, so an adaptive solver may need more."""
    if not isinstance(model, ContinuousModel):
        return 1
    shape, dtype = model.equation.grid.shape, example_weight(model).dtype
    state = model.initial_state(torch.zeros(1, model.observed, *shape, dtype=dtype))
    time = state.new_zeros([1] * state.ndim)
    return model.solver.count_work(model.equation, model.dt, time, state).network_evaluations


def _windows(settings: Settings, split: str, used: int | None, window: int, stride: int | None) -> int:
    length = used or datasets.length(settings, split)
    return settings["data"][split]["trajectories"] * ((length - window) // (stride or length) + 1)


def _updates(settings: Settings, stage: Stage, model: Model) -> int:
    tiles = _windows(settings, "train", stage.snapshots, stage.window(model), stage.predicted_snapshots() or 1)
    tiles *= settings["data"]["shifts"] * (1 + stage.mirror)
    return stage.updates or (stage.epochs or 0) * math.ceil(tiles / stage.batch_size)
