"""The number on which checkpoints are chosen and training stops early."""

import math
from dataclasses import replace

import torch

from closure.data import Trajectories
from closure.errors import SetupError
from closure.evaluation import Evaluation
from closure.evaluation.metrics import PIECE_SIZE
from closure.metrics import METRICS
from closure.models import Model
from closure.training.batches import labelled
from closure.training.stage import Stage


def forecast_test(stage: Stage, model: Model, evaluation: Evaluation | None) -> Evaluation | None:
    """How a stage validates if not by its own loss: like `evaluation`, with windows half a forecast apart."""
    if stage.validation_metric == "loss":
        return None
    evaluation = evaluation or Evaluation(stage.unroll, model.warmup, units=stage.units)
    if stage.validation_metric == "vpt" and evaluation.lyapunov_time is None:
        raise SetupError("Validating by VPT needs evaluation.lyapunov_time. Use training.validation_metric=rmse.")
    if stage.validation_metric == "correlation_time" and evaluation.correlation is None:
        raise SetupError("Validating by the correlation time needs a level, such as evaluation.correlation=0.95.")
    steps = stage.validation_steps or evaluation.steps
    return replace(evaluation, steps=steps, window_stride=math.ceil(steps / 2))


class Validation:
    def __init__(self, stage: Stage, model: Model, data: Trajectories, evaluation: Evaluation | None) -> None:
        self.stage, self.model, self.test = stage, model, forecast_test(stage, model, evaluation)
        data = data if self.test else labelled(stage, data)
        self.data = data.head(stage.validation_trajectories, stage.validation_snapshots)
        self.window = self.test.window if self.test else stage.window(model)
        self.windows = self.data.window_starts(self.window, stage.predicted_snapshots() or 1)

    @torch.no_grad()
    def __call__(self) -> float:
        if self.test:
            return self.test(self.model, self.data).summary()[self.stage.validation_metric]["value"]
        loss, (trajectories, starts) = self.stage.loss(self.model), self.windows
        batch_size = max(1, PIECE_SIZE // (16 * self.window * self.data.snapshots[0, 0].numel()))
        batches = zip(trajectories.split(batch_size), starts.split(batch_size), strict=True)
        total = sum(len(i) * float(loss(self.model, self.data.take(i, j, self.window))) for i, j in batches)
        return total / len(starts)

    def cost(self, value: float) -> float:
        """The value on a scale where lower is better."""
        if not math.isfinite(value):
            return math.inf
        return -METRICS[self.stage.validation_metric].sign * value if self.test else value
