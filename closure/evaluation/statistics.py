"""Long-run statistics: what a forecast must keep right after it has lost the reference."""

from typing import Any

import torch
from torch import Tensor

from closure.data import Trajectories
from closure.evaluation.ensemble import Deviation, normal_noise
from closure.evaluation.metrics import PIECE_SIZE, Evaluation
from closure.evaluation.scores import DIVERGENCE_FACTOR
from closure.models import Model
from closure.rollout import advance, warm_up
from closure.tensors import Snapshots, flat_space

BINS, SHARES = 60, "shares of the bins"
ROUNDING = 1e-10  # of the largest energy in a shell


class _Tally:
    """Means over snapshots that come a piece at a time. The outer bins also take what lies beyond `low` and `high`."""

    def __init__(self, evaluation: Evaluation, low: float, high: float) -> None:
        self.evaluation, self.low, self.high = evaluation, low, high
        self.sums, self.count, self.peaks, self.energies = dict[str, Tensor](), 0, list[Tensor](), list[Tensor]()

    def add(self, u: Snapshots) -> None:
        shown = self.evaluation.displayed(u, pooled=True)
        counts = torch.histc(shown.nan_to_num().double().clamp(self.low, self.high), BINS, self.low, self.high)
        spectra = self.evaluation.spectra(u, centred=True)
        means = {name: spectrum.mean((0, 1)) for name, spectrum in spectra.items()} | {SHARES: counts / shown.numel()}
        count = u.shape[0] * u.shape[1]
        self.sums, self.count = {x: self.sums.get(x, 0) + count * mean for x, mean in means.items()}, self.count + count
        self.peaks.append(shown.flatten(1).abs().amax(1))
        self.energies.append(spectra["energy"].sum(2).mean(0))

    def means(self) -> dict[str, Tensor]:
        return {name: total / self.count for name, total in self.sums.items()}


@torch.no_grad()
def long_run(
    model: Model,
    data: Trajectories,
    steps: int,
    evaluation: Evaluation | None = None,
    deviation: Deviation = 0.0,
) -> dict[str, Any]:
    """Spectrum, distribution and drift of a free run from the start of each trajectory, beside the data's.

    They are of the fields that `evaluation` scores, in the units in which it pools them. Noise of this `deviation` is
    added after each step. The figures of the model are NaN if any run diverged.
    """
    evaluation, reference = evaluation or Evaluation(steps), data.snapshots
    extremes = torch.stack([torch.stack(evaluation.displayed(u[None], pooled=True).aminmax()) for u in reference])
    low, high = float(extremes.min()), float(extremes.max())
    bound, (low, high) = DIVERGENCE_FACTOR * max(-low, high), (low - 0.1 * (high - low), high + 0.1 * (high - low))
    expected, found = _Tally(evaluation, low, high), _Tally(evaluation, low, high)
    for trajectory in reference:
        expected.add(trajectory[None])
    time, generator = data.start_times + (model.warmup - 1) * data.dt, torch.Generator().manual_seed(0)
    state, start = (
        warm_up(model, reference[:, : model.warmup], time, data.conditions),
        reference[:, model.warmup - 1, None],
    )
    start_means, drifts = _means(evaluation, start), []
    for first in range(0, steps, length := max(1, PIECE_SIZE // start.numel())):
        count = min(length, steps - first)
        noise = normal_noise(deviation, start, count, generator) if deviation else None
        state, piece = advance(model, state, count, time + first * data.dt, noise=noise, conditions=data.conditions)
        found.add(piece)
        drifts.append((_means(evaluation, piece) - start_means).abs().amax((0, 2)))
    peaks = torch.stack(found.peaks).amax(0)
    diverged = int((~(peaks <= bound)).sum())
    theirs, ours = expected.means(), {name: x * (torch.nan if diverged else 1) for name, x in found.means().items()}
    pairs = {name: {"reference": theirs[name], "model": ours[name]} for name in theirs}
    # Shells beyond half the cells along an axis are incomplete, and the first is the mean.
    whole = slice(1, (min(reference.shape[3:]) + 1) // 2) if reference.ndim > 3 else slice(None)
    ratios = (ours["energy"] / theirs["energy"])[whole][theirs["energy"][whole] > ROUNDING * theirs["energy"].max()]
    return {
        "diverged": diverged,
        "largest_value": float(peaks.max()),
        "spectrum_error": float((ours["energy"] - theirs["energy"]).abs().sum() / theirs["energy"].sum()),
        "log_spectrum_error": float(ratios.log10().square().mean().sqrt()),
        "total_variation": float((ours[SHARES] - theirs[SHARES]).abs().sum() / 2),
        "spectrum": pairs.pop("energy"),
        "distribution": {"range": [low, high], **pairs.pop(SHARES)},
        **{f"{name}_spectrum": pair for name, pair in pairs.items()},
        **({"momentum_drift": torch.cat(drifts)} if reference.ndim > 3 else {}),
        "energy": torch.cat(found.energies),
    }


def _means(evaluation: Evaluation, u: Snapshots) -> Tensor:
    return flat_space(evaluation.pooled(evaluation.scored(u)), 3).double().mean(3)
