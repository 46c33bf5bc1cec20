"""A rough time for a job on one core, from its count of operations. It orders the jobs and informs a dry run."""

import math
from statistics import fmean

from closure.app.build import datasets, equations, models
from closure.app.config.schema import Resolved
from closure.calibration.probes import state_at_rest
from closure.models import ContinuousModel, Model
from closure.training import Stage

OPERATIONS_PER_SECOND = 45e9
# The coarse equation, the activations and the solver cost about as much per cell as this many weights.
PHYSICS_AS_WEIGHTS = 400
SECONDS_PER_JOB = 2.0
SECONDS_PER_OPTIMISER_STEP = {"adam": 1e-3, "soap": 4e-3, "full_soap": 4e-3}
BACKPROP_PASSES, OTHER_GRADIENT_PASSES = 3, 5


def seconds(settings: Resolved, model: Model) -> float:
    cells = math.prod(equations.grid(settings).shape)
    weights = sum(parameter.numel() for parameter in model.parameters()) + PHYSICS_AS_WEIGHTS
    per_evaluation = 2 * cells * weights / OPERATIONS_PER_SECOND
    with equations.trying(settings):
        per_step = per_evaluation * _evaluations_per_step(model)
    evaluation = models.evaluation(settings)
    tests = _windows(settings, "test", None, evaluation.window, evaluation.window_stride)
    total = SECONDS_PER_JOB + tests * evaluation.window * per_step
    passes = BACKPROP_PASSES if settings.gradient.method == "backprop" else OTHER_GRADIENT_PASSES
    cap = settings.training.max_updates
    allowed = math.inf if cap is None else cap
    for stage in models.stages(settings) if settings.will_train else ():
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
    state = state_at_rest(model, model.equation.grid, 1)
    time = state.new_zeros([1] * state.ndim)
    return model.solver.count_work(model.equation, model.dt, time, state).network_evaluations


def _windows(settings: Resolved, split: str, used: int | None, window: int, stride: int | None) -> int:
    length = used or datasets.length(settings, split)
    return getattr(settings.data, split).trajectories * ((length - window) // (stride or length) + 1)


def _updates(settings: Resolved, stage: Stage, model: Model) -> int:
    tiles = _windows(settings, "train", stage.snapshots, stage.window(model), stage.predicted_snapshots() or 1)
    tiles *= settings.data.shifts * (1 + stage.mirror)
    return stage.updates or (stage.epochs or 0) * math.ceil(tiles / stage.batch_size)
