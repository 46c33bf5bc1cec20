"""Momentum and energy along forecasts."""

from typing import Any

import torch
from torch import Tensor

from closure.data import Trajectories
from closure.evaluation.metrics import Evaluation
from closure.evaluation.scores import mean_estimate
from closure.models import Model
from closure.tensors import Snapshots


def energies(u: Snapshots, resolved: int, subgrid: int) -> Tensor:
    """The means of u^2 / 2 and s^2 / 2, on a last axis. The `subgrid` channels s follow the `resolved` ones u."""
    per_channel = u.double().square().flatten(3).mean(3) / 2
    return torch.stack([per_channel[..., :resolved].sum(2), per_channel[..., resolved:][..., :subgrid].sum(2)], 2)


def balance(
    model: Model, data: Trajectories, evaluation: Evaluation, resolved: int, subgrid: int, driven: bool
) -> dict[str, Any]:
    """Each forecast's largest drift of a scored field's mean, and of its total energy relative to what is expected.

    The drift is from the forecast's start or, where inflow or forcing make the system `driven`, from the reference.
    """
    prediction, reference = (torch.cat(pieces) for pieces in zip(*evaluation.forecasts(model, data), strict=True))
    starts = data.take(*evaluation.window_starts(data), evaluation.context).snapshots[:, -1:]
    scored = min(resolved, evaluation.channels or resolved)

    has_own_energy = evaluation.equation and "energy" in evaluation.equation.quadratics(starts[:1, 0])

    def parts(u: Snapshots) -> Tensor:
        if not has_own_energy:
            return energies(u, scored, subgrid)
        return torch.nn.functional.pad(evaluation.spectra(u)["energy"].sum(2, keepdim=True), (0, 1))

    def counted(u: Snapshots) -> Snapshots:
        """The scored fields, then the subgrid ones, in units in which they can be added."""
        if has_own_energy:
            return u.double()
        if evaluation.units and scored > 1:
            u = evaluation.units.of_changes().standard(u, 2)
        return torch.cat([u[:, :, :scored], u[:, :, resolved : resolved + subgrid]], 2).double()

    prediction, reference, expected = map(counted, (prediction, reference, reference if driven else starts))
    momentum, expected_momentum = (u[:, :, :scored].flatten(3).mean(3) for u in (prediction, expected))
    energy, expected_energy = (parts(u).sum(2) for u in (prediction, expected))
    drifts = {
        "momentum_drift": (momentum - expected_momentum).abs().amax((1, 2)),
        "energy_drift": (energy - expected_energy).abs().amax(1) / expected_energy.mean(1),
    }
    estimates = {name: mean_estimate(drift.view(len(data), -1).mean(1)) for name, drift in drifts.items()}
    series = {"model": prediction, "reference": reference}
    return estimates | {"energies": {name: parts(u).mean(0) for name, u in series.items()}}
