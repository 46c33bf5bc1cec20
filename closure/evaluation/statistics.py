"""Long-run statistics: what a forecast must keep right after it has lost the reference."""

from typing import Any

import torch
from torch import Tensor

from closure.data import Trajectories
from closure.evaluation.ensemble import Deviation, normal_noise
from closure.evaluation.metrics import Evaluation
from closure.evaluation.scores import DIVERGENCE_FACTOR
from closure.evaluation.spectra import energy_spectrum
from closure.models import Model
from closure.rollout import rollout
from closure.tensors import Snapshots, flat_space

BINS = 60


def _distribution(u: Snapshots, low: float, high: float) -> Tensor:
    """The share of values in each bin. The outer bins also take what lies beyond them."""
    return torch.histc(u.double().clamp(low, high), BINS, low, high) / u.numel()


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
    reference, past = data.snapshots, data.snapshots[:, : model.warmup]
    noise = normal_noise(deviation, past, steps, torch.Generator().manual_seed(0)) if deviation else None
    time = data.start_times + (model.warmup - 1) * data.dt
    run = rollout(model, past, steps, time, noise=noise, conditions=data.conditions)
    evaluation = evaluation or Evaluation(steps)
    run, reference, past = (evaluation.pooled(evaluation.scored(u)) for u in (run, reference, past))
    peaks = run.flatten(1).abs().amax(1)
    diverged = int((~(peaks <= DIVERGENCE_FACTOR * reference.abs().max())).sum())
    spoilt = torch.nan if diverged else 1.0
    low, high = float(reference.min()), float(reference.max())
    low, high = low - 0.1 * (high - low), high + 0.1 * (high - low)
    expected, found = _distribution(reference, low, high), _distribution(run.nan_to_num(), low, high) * spoilt
    expected_energy, found_energy = (
        energy_spectrum(reference, evaluation.grid),
        energy_spectrum(run, evaluation.grid) * spoilt,
    )
    means = flat_space(torch.cat([past[:, -1:], run], 1), 3).double().mean(3)
    drift = {"momentum_drift": (means[:, 1:] - means[:, :1]).abs().amax((0, 2))} if run.ndim > 3 else {}
    return {
        "diverged": diverged,
        "largest_value": float(peaks.max()),
        "spectrum_error": float((found_energy - expected_energy).abs().sum() / expected_energy.sum()),
        "total_variation": float((found - expected).abs().sum() / 2),
        "spectrum": {"reference": expected_energy, "model": found_energy},
        "distribution": {"range": [low, high], "reference": expected, "model": found},
        **drift,
        "energy": run.square().transpose(0, 1).flatten(1).mean(1) / 2,
    }
