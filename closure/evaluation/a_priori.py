"""A priori scores: the learned term against the exact one on true states, with no forecast."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from closure.data import Trajectories
from closure.evaluation.metrics import Evaluation
from closure.models import ContinuousModel, Model
from closure.rollout import rollout
from closure.tensors import Snapshots, flat_space, per_sample

MOST_STATES, MOST_NUMBERS = 512, 2**19


class Terms(NamedTuple):
    """What the coarse equation misses at each `state`, and what the model adds there, for a `duration`."""

    state: Snapshots
    exact: Snapshots
    learned: Snapshots
    duration: float

    @property
    def kind(self) -> str:
        return "step" if self.duration else "rate"


@torch.no_grad()
def closure_terms(model: Model, baseline: ContinuousModel, data: Trajectories) -> Terms:
    """At evenly spaced snapshots of each trajectory.

    They are of the kind "rate" if the data has derivatives and the model a right-hand side of the state alone.
    Otherwise they are of the kind "step": differences from the baseline's step, divided by the snapshot interval.
    """
    has_rates = isinstance(model, ContinuousModel) and not model.hidden and data.derivatives is not None
    count = max(1, min(MOST_STATES, MOST_NUMBERS // data.snapshots[0, 0].numel()))
    data = data.head(count)
    length, stride = 1 if has_rates else model.warmup + 1, math.ceil(data.length / (count // len(data)))
    rows, starts = data.window_starts(length, stride)
    # From the middle of each stretch, since the very first snapshot is seldom typical.
    windows = data.take(rows, starts + (data.length - length) % stride // 2, length)
    if has_rates:
        assert isinstance(model, ContinuousModel) and windows.derivatives is not None
        state = windows.snapshots[:, 0]
        with windows.conditions.at(windows.start_times, state):
            t = per_sample(windows.start_times.to(state.dtype), state)
            known, whole = baseline.equation(t, state), model.equation(t, state)
        parts = state, windows.derivatives[:, 0] - known, whole - known
    else:
        past, truth = windows.snapshots[:, :-1], windows.snapshots[:, -1]
        time = windows.start_times + (model.warmup - 1) * data.dt
        known, whole = (rollout(x, past, 1, time, conditions=windows.conditions)[:, 0] for x in (baseline, model))
        parts = known, (truth - known) / data.dt, (whole - known) / data.dt
    state, exact, learned = (x.double().unflatten(0, (len(data), -1)) for x in parts)
    return Terms(state, exact, learned, 0.0 if has_rates else data.dt)


def agreement(exact: Snapshots, learned: Snapshots) -> dict[str, dict[str, float]]:
    """Pearson's correlation and R^2, each field about its own mean. Errors are by the jackknife over trajectories."""
    exact, learned = flat_space(exact, 3), flat_space(learned, 3)
    x, y = (term - term.mean((0, 1, 3), keepdim=True) for term in (exact, learned))
    sums = torch.stack([product.sum((1, 2, 3)) for product in (x * x, y * y, x * y, (exact - learned).square())])
    total = sums.sum(1, keepdim=True)
    xx, yy, xy, error = torch.cat([total, total - sums], 1)
    return {"correlation": _jackknife(xy / (xx.sqrt() * yy.sqrt())), "r2": _jackknife(1 - error / xx)}


def _jackknife(values: Tensor) -> dict[str, float]:
    """The first value is of all trajectories, and each other one leaves one out."""
    others = values[1:]
    stderr = float(others.std(correction=0)) * math.sqrt(len(others) - 1) if len(others) > 1 else math.nan
    return {"value": float(values[0]), "stderr": stderr}


def a_priori(terms: Terms, evaluation: Evaluation) -> tuple[dict[str, Any], dict[str, Any]]:
    """The scores, and for each quadratic quantity its mean transfer into each shell by both terms."""
    pair = {"exact": terms.exact, "learned": terms.learned}
    fields = zip(*(evaluation.scored(term).split(1, 2) for term in pair.values()), strict=True)
    scores: dict[str, Any] = {"kind": terms.kind} | agreement(*map(evaluation.comparable, pair.values()))
    scores["fields"] = {evaluation.field_name(index): agreement(*both) for index, both in enumerate(fields)}
    scores["backscatter"], transfers = {}, dict[str, Any]()
    for label, term in pair.items():
        # From this midpoint, the transfer is exactly the change that the term makes in a quadratic quantity.
        for quantity, transfer in evaluation.transfers(terms.state + terms.duration / 2 * term, term).items():
            transfers.setdefault(quantity, {})[label] = transfer.mean((0, 1)).tolist()
            waves = transfer[..., 1:] if terms.state.ndim > 3 else transfer  # the mean is no scale of motion
            scores["backscatter"].setdefault(quantity, {})[label] = float(waves.relu().sum() / waves.abs().sum())
    return scores, transfers
