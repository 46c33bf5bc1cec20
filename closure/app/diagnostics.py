"""The diagnostics that `evaluation.diagnostics` can name, with the data that each is given."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from closure.app import build, datasets
from closure.app.settings import Settings
from closure.data import Trajectories
from closure.equations import Equation
from closure.errors import SetupError, require_choice, require_count
from closure.evaluation import Evaluation, balance, ensemble, sensitivity, statistics
from closure.evaluation.metrics import EXTREMES_OVER, mean_estimate
from closure.models import ContinuousModel, Model
from closure.modules import trainable
from closure.networks import predicted_eigenvalues
from closure.rollout import rollout
from closure.solvers.base import Solver, Step, Work
from closure.tensors import per_sample

SPECTRUM_TRAJECTORIES, SPECTRUM_SNAPSHOTS = 64, 4
SENSITIVITY_SAMPLES = 1000  # enough for a standard error below 1%
WORK_INTERVALS, WORK_BATCHES = 4, (1, 10)
LONG_RUNS = 32
COST_BATCH, COST_STEPS, COST_REPEATS = 32, 32, 15
OF_BASELINE_TOO = ("balance", "cost", "long_run")


class Subject(NamedTuple):
    model: Model
    test: Trajectories
    settings: Settings

    @property
    def evaluation(self) -> Evaluation:
        return build.evaluation(self.settings)

    @property
    def steps(self) -> int:
        return self.evaluation.steps

    @property
    def long_run_steps(self) -> int:
        return self.settings["evaluation"]["long_run_steps"]

    @property
    def few(self) -> Trajectories:
        return self.test.head(EXTREMES_OVER)


def _spectrum(subject: Subject) -> dict[str, float]:
    return sensitivity.spectrum(subject.model, subject.test.head(SPECTRUM_TRAJECTORIES, SPECTRUM_SNAPSHOTS, every=16))


def _lyapunov(subject: Subject) -> dict[str, float]:
    steps, units = subject.long_run_steps, subject.evaluation.units
    return mean_estimate(sensitivity.lyapunov_exponents(subject.model, subject.few, steps, units=units))


def _input_sensitivity(subject: Subject) -> dict[str, Any]:
    found = sensitivity.input_sensitivity(subject.model, subject.test, SENSITIVITY_SAMPLES, subject.evaluation.units)
    if "by_channel" in found:
        found["per_channel"] = found["by_channel"].mean(1)
    return {name: mean_estimate(x) if x.ndim == 1 else x.mean(0) for name, x in found.items()}


@dataclass(frozen=True)
class _WithGradient(Solver):
    """Also finds the gradient over each interval, so that `count_work` sees what that costs."""

    solver: Solver

    def bind(self, equation: Equation, dt: float, work: Work | None = None) -> Step:
        step = self.solver.bind(equation, dt, work)

        @torch.enable_grad()
        def step_and_differentiate(t: Tensor, u: Tensor) -> Tensor:
            end = step(t, u.requires_grad_())
            torch.autograd.grad(end.square().sum(), [u, *trainable(equation)], allow_unused=True)
            return end.detach()

        return step_and_differentiate


def _work(subject: Subject, batch: int) -> dict[str, dict[str, float]]:
    """Means per snapshot interval. `backward` is what a gradient adds to the solve, whose steps it reuses."""
    model, data, intervals = subject.model, subject.test.head(batch), min(subject.steps, WORK_INTERVALS)
    assert isinstance(model, ContinuousModel)
    u = model.initial_state(data.snapshots[:, 0])
    t = per_sample(data.start_times.to(u.dtype), u)

    def measure(solver: Solver) -> dict[str, float]:
        started = time.perf_counter()
        work = asdict(solver.count_work(model.equation, model.dt, t, u.clone(), intervals))
        return {name: total / intervals for name, total in (work | {"seconds": time.perf_counter() - started}).items()}

    forward, both = measure(model.solver), measure(_WithGradient(model.solver))
    added = {name: both[name] - forward[name] for name in ("physics_evaluations", "network_evaluations", "seconds")}
    return {"forward": forward, "backward": {"steps": forward["steps"]} | added}


def _balance(subject: Subject) -> dict[str, Any]:
    pde = subject.settings["pde"]
    channels = build.physics(pde).channels, int(bool(pde.get("subgrid")))
    return balance.balance(subject.model, subject.test, subject.evaluation, *channels, build.has_inflow(pde))


def _long_run(subject: Subject, deviation: ensemble.Deviation = 0.0) -> dict[str, Any]:
    data = subject.test.head(LONG_RUNS)
    return statistics.long_run(subject.model, data, subject.long_run_steps, subject.evaluation, deviation)


def _ensemble(subject: Subject) -> dict[str, Any]:
    model, test = subject.model, subject.test
    validation = datasets.load(subject.settings, "validation").to(test.snapshots.device, test.snapshots.dtype)
    deviation = ensemble.one_step_deviation(model, validation)
    scores = ensemble.ensemble_scores(model, test, subject.evaluation, deviation)
    return scores | {"long_run": _long_run(subject, deviation)}


@torch.no_grad()
def _cost(subject: Subject) -> float:
    """Seconds for one snapshot of one forecast. The least of several tries is the one that others disturbed least."""
    model, test = subject.model, subject.test
    first = torch.arange(COST_BATCH) % len(test)
    batch, steps = test.take(first, 0 * first, model.warmup), COST_STEPS * model.warmup

    def measure() -> float:
        started = time.perf_counter()
        rollout(model, batch.snapshots, steps, batch.start_times)[:, -1].cpu()
        return time.perf_counter() - started

    return min(measure() for _ in range(COST_REPEATS)) / (COST_BATCH * (steps + model.warmup - 1))


DIAGNOSTICS: dict[str, Callable[[Subject], Any]] = {
    "spectrum": _spectrum,
    "lyapunov": _lyapunov,
    "jacobian_growth": lambda s: sensitivity.jacobian_growth(s.model, s.test, s.steps, s.evaluation.units),
    "gradients": lambda s: sensitivity.gradients_over_time(s.model, s.test, s.steps),
    "input_sensitivity": _input_sensitivity,
    "latent_spread": lambda s: sensitivity.latent_spread(s.model, s.few, s.steps),
    "long_run": _long_run,
    "balance": _balance,
    "ensemble": _ensemble,
    "cost": _cost,
    "work": lambda s: {f"batch_{batch}": _work(s, batch) for batch in WORK_BATCHES},
}


def check(settings: Settings, model: Model) -> None:
    names = settings["evaluation"]["diagnostics"]
    if not isinstance(names, list):
        raise SetupError(f"evaluation.diagnostics must be a list, such as [{names}].")
    require_count("evaluation.long_run_steps", settings["evaluation"]["long_run_steps"])
    for name in names:
        require_choice("each entry of evaluation.diagnostics", name, *DIAGNOSTICS)
        if name in ("spectrum", "latent_spread", "work") and not isinstance(model, ContinuousModel):
            raise SetupError(f"The {name} diagnostic needs a continuous model, such as model=closure or model=anode.")
    if "ensemble" in names and build.has_inflow(settings["pde"]):
        raise SetupError("The ensemble diagnostic would add noise to the inflow conditions. Use a periodic equation.")
    if "spectrum" in names:
        predicted_eigenvalues(model)
    if "latent_spread" in names and not model.hidden:
        raise SetupError("The latent_spread diagnostic needs latent channels: use model=anode.")


def run(settings: Settings, model: Model, baseline: Model | None, test: Trajectories) -> dict[str, Any]:
    names = settings["evaluation"]["diagnostics"]
    found = {name: DIAGNOSTICS[name](Subject(model, test, settings)) for name in names}
    if baseline and (shared := [name for name in names if name in OF_BASELINE_TOO]):
        found["baseline"] = {name: DIAGNOSTICS[name](Subject(baseline, test, settings)) for name in shared}
    return _plain(found)


def _plain(result: Any) -> Any:
    if isinstance(result, dict):
        return {key: _plain(value) for key, value in result.items()}
    return result.tolist() if isinstance(result, Tensor) else result
