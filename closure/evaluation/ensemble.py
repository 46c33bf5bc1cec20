"""Stochastic forecasts: a model plus normal noise after each step, judged as an ensemble."""

from typing import Any

import torch
from torch import Tensor

from closure.data import Trajectories
from closure.evaluation.metrics import Evaluation
from closure.evaluation.scores import mean_estimate
from closure.models import Model
from closure.rollout import rollout
from closure.units import along_fields

MEMBERS = 20
Deviation = float | list[float]  # of all fields, or of each


def one_step_deviation(model: Model, data: Trajectories) -> Deviation:
    """The root mean square of each field's error over one step: the size of the noise that the model needs."""
    scores = Evaluation(1, model.warmup, window_stride=model.warmup)(model, data)
    deviations = [score["rmse"]["value"] for score in scores.summary()["fields"].values()]
    return deviations if len(deviations) > 1 else deviations[0]


def normal_noise(deviation: Deviation, past: Tensor, steps: int, generator: torch.Generator) -> Tensor:
    """For `steps` snapshots after `past`. It is drawn on the CPU, so that every device gets the same."""
    noise = torch.randn(len(past), steps, *past.shape[2:], generator=generator, dtype=past.dtype).to(past)
    return along_fields(past.new_tensor(deviation), noise, 2) * noise


def crps(members: Tensor, truth: Tensor) -> Tensor:
    """The fair continuous ranked probability score of each value, with the members on the first axis."""
    count = len(members)
    ranks = torch.arange(1 - count, count, 2, dtype=members.dtype, device=members.device)
    half_mean_distance = members.sort(0).values.movedim(0, -1) @ ranks / (count * (count - 1))
    return (members - truth).abs().mean(0) - half_mean_distance


@torch.no_grad()
def ensemble_scores(model: Model, data: Trajectories, evaluation: Evaluation, deviation: Deviation) -> dict[str, Any]:
    """Means over all leads. A reliable ensemble has a `spread_skill` of 1; without noise the CRPS is `single_crps`."""
    generator, context, rows = torch.Generator().manual_seed(0), evaluation.context, []
    trajectories, starts = evaluation.window_starts(data)

    def scored(u: Tensor) -> Tensor:
        return evaluation.pooled(evaluation.scored(u))

    for indices in zip(trajectories.view(len(data), -1), starts.view(len(data), -1), strict=True):
        batch = data.take(*indices, evaluation.window)
        past, reference = batch.snapshots.split([context, evaluation.steps], 1)
        time, truth = batch.start_times + (context - 1) * data.dt, scored(reference)
        single = scored(rollout(model, past, evaluation.steps, time, conditions=batch.conditions))
        past = torch.cat([past[:, -model.warmup :]] * MEMBERS)
        noise = normal_noise(deviation, past, evaluation.steps, generator)
        given = batch.conditions.repeat(MEMBERS)
        members = scored(rollout(model, past, evaluation.steps, time.repeat(MEMBERS), noise=noise, conditions=given))
        members = members.unflatten(0, (MEMBERS, -1))
        fields = crps(members, truth), (single - truth).abs(), members.var(0), (members.mean(0) - truth).square()
        rows.append(torch.stack([field.transpose(0, 1).flatten(1).mean(1) for field in fields]))
    score, single_score, variance, error = torch.stack(rows, 1).double()
    variance = variance * (MEMBERS + 1) / MEMBERS  # the mean of a finite ensemble has an error of its own
    return {
        "deviation": deviation,
        "crps": mean_estimate(score.mean(1)),
        "single_crps": mean_estimate(single_score.mean(1)),
        "spread_skill": float((variance.mean() / error.mean()).sqrt()),
        "spread": variance.mean(0).sqrt(),
        "error": error.mean(0).sqrt(),
    }
