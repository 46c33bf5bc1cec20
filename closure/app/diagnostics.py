"""The diagnostics that `evaluation.diagnostics` can name, with the data that each is given."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any, NamedTuple

from torch import Tensor

from closure.app.settings import Settings
from closure.data import Trajectories
from closure.errors import SetupError, require_choice, require_count
from closure.evaluation import sensitivity, statistics
from closure.evaluation.metrics import EXTREMES_OVER, standard_error
from closure.models import ContinuousModel, Model
from closure.networks import predicted_eigenvalues
from closure.tensors import per_sample

SPECTRUM_SNAPSHOTS = 13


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


def _input_sensitivity(subject: Subject) -> dict[str, Any]:
    found = sensitivity.input_sensitivity(subject.model, subject.test)
    return {name: _estimate(x) if x.ndim == 1 else x.mean(0) for name, x in found.items()}


def _work(subject: Subject) -> dict[str, int]:
    model, data = subject.model, subject.few
    assert isinstance(model, ContinuousModel)
    u = model.initial_state(data.snapshots[:, 0])
    return asdict(model.solver.count_work(model.equation, model.dt, per_sample(data.start_times.to(u.dtype), u), u))


DIAGNOSTICS: dict[str, Callable[[Subject], Any]] = {
    "spectrum": lambda s: sensitivity.spectrum(s.model, s.few.head(snapshots=SPECTRUM_SNAPSHOTS, every=5)),
    "lyapunov": lambda s: _estimate(sensitivity.lyapunov_exponents(s.model, s.few, s.long_run_steps)),
    "jacobian_growth": lambda s: sensitivity.jacobian_growth(s.model, s.test, s.steps),
    "gradients": lambda s: sensitivity.gradients_over_time(s.model, s.test, s.steps),
    "input_sensitivity": _input_sensitivity,
    "latent_spread": lambda s: sensitivity.latent_spread(s.model, s.few, s.steps),
    "long_run": lambda s: statistics.long_run(s.model, s.test.head(32), s.long_run_steps),
    "work": _work,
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
