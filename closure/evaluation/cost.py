"""What a model costs: the solver's work, and the time of a forecast."""

import time
from dataclasses import asdict, dataclass

import torch
from torch import Tensor

from closure.data import Trajectories
from closure.equations import Equation
from closure.models import ContinuousModel, Model
from closure.modules import trainable
from closure.rollout import rollout
from closure.solvers.base import Solver, Step, Work
from closure.tensors import per_sample

BATCH, STEPS, REPEATS, ENOUGH_SECONDS = 32, 32, 15, 8.0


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


def work(model: ContinuousModel, data: Trajectories, intervals: int) -> dict[str, dict[str, float]]:
    """Means per snapshot interval. `backward` is what a gradient adds to the solve, whose steps it reuses."""
    u = model.initial_state(data.snapshots[:, 0])
    t = per_sample(data.start_times.to(u.dtype), u)

    def measure(solver: Solver) -> dict[str, float]:
        started = time.perf_counter()
        with data.conditions.at(data.start_times, u, intervals * model.dt):
            counts = asdict(solver.count_work(model.equation, model.dt, t, u.clone(), intervals))
        u.cpu()  # waits for a GPU
        return {
            name: total / intervals for name, total in (counts | {"seconds": time.perf_counter() - started}).items()
        }

    forward, both = measure(model.solver), measure(_WithGradient(model.solver))
    added = {name: both[name] - forward[name] for name in ("physics_evaluations", "network_evaluations", "seconds")}
    return {"forward": forward, "backward": {"steps": forward["steps"]} | added}


@torch.no_grad()
def seconds_per_snapshot(model: Model, test: Trajectories) -> float:
    """Seconds for one snapshot of one forecast. The least of several tries is the one that others disturbed least."""
    first = torch.arange(BATCH) % len(test)
    batch = test.take(first, 0 * first, model.warmup)
    # On a small grid, the call that warms up would otherwise count.
    steps = STEPS * (model.warmup if batch.snapshots[0, 0].numel() < 1024 else 1)
    start = batch.start_times + (model.warmup - 1) * batch.dt

    def measure() -> float:
        started = time.perf_counter()
        rollout(model, batch.snapshots, steps, start, conditions=batch.conditions)[:, -1].cpu()
        return time.perf_counter() - started

    tries = [measure(), measure()]
    while len(tries) < REPEATS and sum(tries) < ENOUGH_SECONDS:
        tries.append(measure())
    return min(tries) / (BATCH * (steps + model.warmup - 1))
