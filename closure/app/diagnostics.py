"""The diagnostics that `evaluation.diagnostics` can name, with the data that each is given."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from closure.app.settings import Settings
from closure.data import Trajectories
from closure.equations import Equation
from closure.errors import SetupError, require_choice, require_count
from closure.evaluation import sensitivity, statistics
from closure.evaluation.metrics import EXTREMES_OVER, standard_error
from closure.models import ContinuousModel, Model
from closure.networks import predicted_eigenvalues
from closure.solvers.base import Solver, Step, Work
from closure.tensors import per_sample

SPECTRUM_TRAJECTORIES, SPECTRUM_SNAPSHOTS = 64, 4
SENSITIVITY_SAMPLES = 1000  # enough for a standard error below 1%
WORK_INTERVALS, WORK_BATCHES = 4, (1, 10)


class Subject(NamedTuple):
    model: Model
    test: Trajectories
    steps: int  # of a test forecast
    long_run_steps: int

    @property
    def few(self) -> Trajectories:
        return self.test.head(EXTREMES_OVER)


def _estimate(values: Tensor) -> dict[str, float]:
    return {"value": float(values.mean()), "stderr": standard_error(values)}


def _spectrum(subject: Subject) -> dict[str, float]:
    return sensitivity.spectrum(subject.model, subject.test.head(SPECTRUM_TRAJECTORIES, SPECTRUM_SNAPSHOTS, every=16))


def _input_sensitivity(subject: Subject) -> dict[str, Any]:
    found = sensitivity.input_sensitivity(subject.model, subject.test, SENSITIVITY_SAMPLES)
    if "by_channel" in found:
        found["per_channel"] = found["by_channel"].mean(1)
    return {name: _estimate(x) if x.ndim == 1 else x.mean(0) for name, x in found.items()}


@dataclass(frozen=True)
class _WithGradient(Solver):
    """Also finds the gradient over each interval, so that `count_work` sees what that costs."""

    solver: Solver

    def bind(self, equation: Equation, dt: float, work: Work | None = None) -> Step:
        step = self.solver.bind(equation, dt, work)

        @torch.enable_grad()
        def step_and_differentiate(t: Tensor, u: Tensor) -> Tensor:
            end = step(t, u.requires_grad_())
            torch.autograd.grad(end.square().sum(), [u, *equation.parameters()], allow_unused=True)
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


DIAGNOSTICS: dict[str, Callable[[Subject], Any]] = {
    "spectrum": _spectrum,
    "lyapunov": lambda s: _estimate(sensitivity.lyapunov_exponents(s.model, s.few, s.long_run_steps)),
    "jacobian_growth": lambda s: sensitivity.jacobian_growth(s.model, s.test, s.steps),
    "gradients": lambda s: sensitivity.gradients_over_time(s.model, s.test, s.steps),
    "input_sensitivity": _input_sensitivity,
    "latent_spread": lambda s: sensitivity.latent_spread(s.model, s.few, s.steps),
    "long_run": lambda s: statistics.long_run(s.model, s.test.head(32), s.long_run_steps),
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
    if "spectrum" in names:
        predicted_eigenvalues(model)
    if "latent_spread" in names and not model.hidden:
        raise SetupError("The latent_spread diagnostic needs latent channels: use model=anode.")


def run(settings: Settings, model: Model, test: Trajectories) -> dict[str, Any]:
    evaluation = settings["evaluation"]
    subject = Subject(model, test, evaluation["steps"], evaluation["long_run_steps"])
    return {name: _plain(DIAGNOSTICS[name](subject)) for name in evaluation["diagnostics"]}


def _plain(result: Any) -> Any:
    if isinstance(result, dict):
        return {key: _plain(value) for key, value in result.items()}
    return result.tolist() if isinstance(result, Tensor) else result
