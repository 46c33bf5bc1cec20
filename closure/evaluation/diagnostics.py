"""The diagnostics that `evaluation.diagnostics` can name, with the data that each is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from closure.data import Trajectories
from closure.errors import SetupError, require_choice
from closure.evaluation import balance, cost, ensemble, sensitivity, statistics
from closure.evaluation.metrics import Evaluation
from closure.evaluation.scores import EXTREMES_OVER, mean_estimate
from closure.models import ContinuousModel, Model
from closure.networks import predicted_eigenvalues

SPECTRUM_TRAJECTORIES, SPECTRUM_SNAPSHOTS = 64, 4
SENSITIVITY_SAMPLES = 1000  # enough for a standard error below 1%
WORK_INTERVALS, WORK_BATCHES = 4, (1, 10)
LONG_RUNS = 32
OF_BASELINE_TOO = ("balance", "cost", "long_run")


@dataclass(frozen=True)
class TestedModel:
    """What a diagnostic is given. `fields` counts the equation's own channels, without a subgrid variable."""

    model: Model
    test: Trajectories
    validation: Trajectories | None
    evaluation: Evaluation
    long_run_steps: int
    fields: int
    has_subgrid: bool
    is_driven: bool
    climate: Callable[[], Any]  # which needs the fine simulation


def _spectrum(x: TestedModel) -> dict[str, float]:
    return sensitivity.spectrum(x.model, x.test.head(SPECTRUM_TRAJECTORIES, SPECTRUM_SNAPSHOTS, every=16))


def _lyapunov(x: TestedModel) -> dict[str, float]:
    few, units = x.test.head(EXTREMES_OVER), x.evaluation.units
    return mean_estimate(sensitivity.lyapunov_exponents(x.model, few, x.long_run_steps, units=units))


def _input_sensitivity(x: TestedModel) -> dict[str, Any]:
    found = sensitivity.input_sensitivity(x.model, x.test, SENSITIVITY_SAMPLES, x.evaluation.units)
    if "by_channel" in found:
        found["per_channel"] = found["by_channel"].mean(1)
    return {name: mean_estimate(values) if values.ndim == 1 else values.mean(0) for name, values in found.items()}


def _long_run(x: TestedModel, deviation: ensemble.Deviation = 0.0) -> dict[str, Any]:
    return statistics.long_run(x.model, x.test.head(LONG_RUNS), x.long_run_steps, x.evaluation, deviation)


def _ensemble(x: TestedModel) -> dict[str, Any]:
    assert x.validation
    deviation = ensemble.one_step_deviation(x.model, x.validation)
    return ensemble.ensemble_scores(x.model, x.test, x.evaluation, deviation) | {"long_run": _long_run(x, deviation)}


def _work(x: TestedModel) -> dict[str, Any]:
    assert isinstance(x.model, ContinuousModel)
    intervals = min(x.evaluation.steps, WORK_INTERVALS)
    return {f"batch_{batch}": cost.work(x.model, x.test.head(batch), intervals) for batch in WORK_BATCHES}


Diagnostic = Callable[[TestedModel], Any]
DIAGNOSTICS: dict[str, Diagnostic] = {
    "spectrum": _spectrum,
    "lyapunov": _lyapunov,
    "jacobian_growth": lambda x: sensitivity.jacobian_growth(x.model, x.test, x.evaluation.steps, x.evaluation.units),
    "gradients": lambda x: sensitivity.gradients_over_time(x.model, x.test, x.evaluation.steps),
    "input_sensitivity": _input_sensitivity,
    "latent_spread": lambda x: sensitivity.latent_spread(x.model, x.test.head(EXTREMES_OVER), x.evaluation.steps),
    "long_run": _long_run,
    "climate": lambda x: x.climate(),
    "balance": lambda x: balance.balance(x.model, x.test, x.evaluation, x.fields, int(x.has_subgrid), x.is_driven),
    "ensemble": _ensemble,
    "cost": lambda x: cost.seconds_per_snapshot(x.model, x.test),
    "work": _work,
}


def snapshots_needed(names: Sequence[str], model: Model, long_run_steps: int) -> int:
    """For how long these diagnostics need the conditions, if they run beyond the test forecasts."""
    steps = {"lyapunov": long_run_steps + 8, "cost": cost.STEPS * model.warmup}
    steps |= dict.fromkeys(("long_run", "ensemble"), long_run_steps)
    return max((model.warmup + steps[name] for name in names if name in steps), default=0)


def check(names: Sequence[str], model: Model) -> None:
    for name in names:
        require_choice("each entry of evaluation.diagnostics", name, *DIAGNOSTICS)
        if name in ("spectrum", "latent_spread", "work") and not isinstance(model, ContinuousModel):
            raise SetupError(f"The {name} diagnostic needs a continuous model, such as model=closure or model=anode.")
    if "spectrum" in names:
        predicted_eigenvalues(model)
    if "latent_spread" in names and not model.hidden:
        raise SetupError("The latent_spread diagnostic needs latent channels: use model=anode.")


def of_forecasts(function_for: Callable[[TestedModel], Callable[[Tensor, Tensor], Any]]) -> Diagnostic:
    """A diagnostic that gives a function all test forecasts and their references."""

    def diagnostic(x: TestedModel) -> Any:
        return function_for(x)(*map(torch.cat, zip(*x.evaluation.forecasts(x.model, x.test), strict=True)))

    return diagnostic


def run(
    names: Sequence[str], tested: TestedModel, baseline: Model | None, own: Mapping[str, Diagnostic] | None = None
) -> dict[str, Any]:
    chosen = {name: DIAGNOSTICS[name] for name in names} | dict(own or {})
    found = {name: diagnostic(tested) for name, diagnostic in chosen.items()}
    if baseline and (shared := [name for name in chosen if name in OF_BASELINE_TOO or name not in names]):
        found["baseline"] = {name: chosen[name](replace(tested, model=baseline)) for name in shared}
    return plain(found)


def plain(result: Any) -> Any:
    if isinstance(result, dict):
        return {str(key): plain(value) for key, value in result.items()}
    if isinstance(result, Tensor | np.ndarray | np.generic):
        result = result.tolist()
    if isinstance(result, list | tuple):
        return [plain(value) for value in result]
    if not isinstance(result, int | float | str):
        raise SetupError(f"A diagnostic must give real numbers, arrays or a dictionary of them, not {result!r:.60}.")
    return result
