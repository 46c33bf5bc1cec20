"""The correlation time: when the mean cosine between forecasts and their references falls below a level."""

import math

import torch
from torch import Tensor

RESAMPLINGS = 1000


def cosines(prediction: Tensor, reference: Tensor) -> Tensor:
    """For each (forecast, step). That of a forecast which is not finite is 0."""
    a, b = prediction.flatten(2), reference.flatten(2)
    return ((a * b).sum(2) / (a.norm(dim=2) * b.norm(dim=2))).nan_to_num(0, 0, 0)


def _from_the_start(curves: Tensor) -> Tensor:
    return torch.cat([torch.ones_like(curves[:, :1]), curves], 1)


def _last_step_above(curves: Tensor, level: float) -> Tensor:
    return (curves[:, 1:] >= level).long().cumprod(1).sum(1, keepdim=True)


def crossing(curves: Tensor, level: float) -> Tensor:
    """In steps, between which each (curve, step) is taken as straight. One that stays above gets its length."""
    steps, curves = curves.shape[1], _from_the_start(curves)
    last = _last_step_above(curves, level)
    above, below = curves.gather(1, last), curves.gather(1, (last + 1).clamp(max=steps))
    return (last + torch.where(last < steps, (above - level) / (above - below), 0))[:, 0]


def correlation_time(curves: Tensor, level: float, dt: float) -> dict[str, float]:
    """Of the mean over (trajectory, step) `curves`. The error is that of a bootstrap over the trajectories."""
    count, generator = len(curves), torch.Generator().manual_seed(0)
    drawn = torch.randint(count, (RESAMPLINGS, count), generator=generator)
    shares = curves.new_zeros(RESAMPLINGS, count).scatter_add(1, drawn, curves.new_ones(RESAMPLINGS, count)) / count
    steps = float(crossing(curves.mean(0, keepdim=True), level))
    stderr = float(crossing(shares @ curves, level).std()) if count > 1 else math.nan
    return {"value": dt * steps, "stderr": dt * stderr, "censored": steps == curves.shape[1]}


def contributions(curves: Tensor, level: float, dt: float) -> Tensor:
    """For each trajectory, the correlation time to first order in its own curve. Their mean is the correlation time."""
    steps, time = curves.shape[1], float(crossing(curves.mean(0, keepdim=True), level))
    if time == steps:
        return torch.full_like(curves[:, 0], dt * time)
    above, below = _from_the_start(curves)[:, int(time) : int(time) + 2].T
    return dt * (time + (above.lerp(below, time % 1) - level) / (above - below).mean())
