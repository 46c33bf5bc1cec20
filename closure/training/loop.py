"""The one training loop."""

import copy
import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from torch import Tensor

from closure.data import Trajectories
from closure.errors import SetupError
from closure.evaluation import Evaluation
from closure.models import Model
from closure.modules import initialise_lazy_layers, weights_of
from closure.rollout import advance
from closure.training.batches import Batches
from closure.training.cuda_graph import GraphedUpdate
from closure.training.stage import Stage
from closure.training.update import Update
from closure.training.validation import Validation

Weights = dict[str, Tensor]
# Losses come back from the device this many updates at a time.
BLOCK = 10
# After this many skipped updates in a row, the run has diverged.
MAX_SKIPPED = 50
HISTORY_ROWS = 500  # about this many per stage, besides those of validations


@dataclass
class TrainingProgress:
    """Everything but weights and optimiser that a run needs to go on."""

    updates: int = 0
    stage: int = 0
    stage_updates: int = 0
    skipped_in_a_row: int = 0
    skipped: int = 0
    best_cost: float = math.inf
    best_stage_update: int = 0
    best_update: int = 0
    has_validated: bool = False  # whether any validation of any stage was finite
    diverged: bool = False
    # In updates, besides the first of each stage, which compiles. Equal runs differ in it.
    seconds: float = field(default=0.0, compare=False)
    losses: list[float] = field(default_factory=list)
    history: list[dict[str, Any]] = field(default_factory=list)


class Trainer:
    """Trains `model` in place through the `stages`, each of which starts from the best weights of the one before.

    A stage replaces those only by weights that validate better. One with several `starts` is run that many times, the
    later times from `fresh_weights(number)`. `evaluation` defines the forecasts of stages that validate by RMSE or VPT.
    `max_updates` stops the run early and leaves its schedules as they are.
    """

    def __init__(
        self,
        model: Model,
        stages: Stage | Sequence[Stage],
        train: Trajectories,
        validation: Trajectories,
        evaluation: Evaluation | None = None,
        seed: int = 0,
        max_updates: int | None = None,
        cuda_graphs: bool = True,
        fresh_weights: Callable[[int], Weights] | None = None,
    ) -> None:
        tries = [stage.tries() for stage in ([stages] if isinstance(stages, Stage) else stages)]
        self.model, self.stages = model, [stage for group in tries for stage in group]
        self._is_restart = [index > 0 for group in tries for index in range(len(group))]
        if any(self._is_restart) and not fresh_weights:
            raise SetupError("Several starts need new initial weights. Give the Trainer fresh_weights.")
        self._fresh_weights = fresh_weights
        first = train.snapshots[:2, 0]
        initialise_lazy_layers(model, lambda: advance(model, model.initial_state(first), 1, train.start_times[:2]))
        self.batches = [Batches(stage, model, train, (seed, index)) for index, stage in enumerate(self.stages)]
        self.validations = [Validation(stage, model, validation, evaluation) for stage in self.stages]
        self.total = min(
            sum(batches.total for batches in self.batches), math.inf if max_updates is None else max_updates
        )
        self.progress, self.best_weights = TrainingProgress(), self.weights()
        self._update_type = GraphedUpdate if cuda_graphs and train.snapshots.is_cuda else Update
        self._update = self._update_type(model, self.stages[0])
        self._seconds: list[float] = []

    @property
    def done(self) -> bool:
        progress = self.progress
        return progress.diverged or progress.stage == len(self.stages) or progress.updates >= self.total

    @property
    def planned_steps(self) -> float:
        """About how many snapshots the model will step through. A direct search validates after every update."""
        searched = (x.window for x in self.validations if x.stage.optimiser == "nelder_mead")
        return self.total * max([*(stage.window(self.model) for stage in self.stages), *searched])

    @property
    def seconds_per_update(self) -> float:
        """The median over blocks of updates. The very first update, which compiles, is left out."""
        return statistics.median(self._seconds[1:] or [math.nan])

    def weights(self) -> Weights:
        return weights_of(self.model)

    def keep_start(self) -> None:
        """Lets the present weights compete, so that training replaces them only by weights that validate better."""
        self._validate()

    def fit(self) -> None:
        """Train to the end, and leave the model with its best weights."""
        for _ in self.steps():
            pass
        self.model.load_state_dict(self.best_weights)

    def steps(self) -> Iterator[TrainingProgress]:
        """Train, pausing every few updates at a point where the state can be saved."""
        progress = self.progress
        while not self.done:
            stage, batches = self.stages[progress.stage], self.batches[progress.stage]
            interval = 1 if stage.optimiser == "nelder_mead" else stage.validate_every * batches.updates_per_unit
            position = progress.stage_updates
            left = min(batches.total - position, int(self.total) - progress.updates)
            self._train(min(left, interval - position % interval, BLOCK - position % BLOCK) if position else 1)
            position = progress.stage_updates
            stage_over = position == batches.total
            if position % interval == 0 or stage_over or self.done:
                self._log(value := self._validate())
                self._update.validated(self.validations[progress.stage].cost(value))
                patience = math.inf if stage.patience is None else stage.patience * batches.updates_per_unit
                stage_over |= position - progress.best_stage_update >= patience
            elif position % (BLOCK * math.ceil(batches.total / (BLOCK * HISTORY_ROWS))) == 0:
                self._log(None)
            if stage_over:
                self._next_stage()
            yield progress

    def _train(self, count: int) -> None:
        progress, started = self.progress, time.perf_counter()
        stage, batches = self.stages[progress.stage], self.batches[progress.stage]
        updates = range(progress.stage_updates, progress.stage_updates + count)
        self.model.train()
        losses = torch.stack([self._update(*batches(i), stage.rate_at(i, batches.total)) for i in updates]).tolist()
        self.model.eval()
        self._seconds.append((time.perf_counter() - started) / count)
        progress.seconds += count * self._seconds[-1] if progress.stage_updates else 0.0
        progress.updates += count
        progress.stage_updates += count
        for loss in losses:
            if math.isfinite(loss):
                progress.losses.append(loss)
                progress.skipped_in_a_row = 0
            else:
                progress.skipped += 1
                progress.skipped_in_a_row += 1
        out_of_updates = progress.updates >= self.total and progress.skipped == progress.updates
        progress.diverged = progress.skipped_in_a_row >= MAX_SKIPPED or out_of_updates

    def _validate(self) -> float:
        progress, validation = self.progress, self.validations[self.progress.stage]
        value = validation()
        progress.has_validated |= progress.best_cost < math.inf
        # Until some validation is finite, the latest weights are the best there are.
        if validation.cost(value) < progress.best_cost or not progress.has_validated:
            progress.best_cost, self.best_weights = validation.cost(value), self.weights()
            progress.best_update, progress.best_stage_update = progress.updates, progress.stage_updates
        return value

    def _log(self, validation: float | None) -> None:
        progress = self.progress
        stage, batches = self.stages[progress.stage], self.batches[progress.stage]
        progress.history.append({
            "update": progress.updates,
            "stage": progress.stage,
            "unroll": stage.predicted_snapshots((progress.stage_updates - 1) / batches.total),
            "loss": statistics.fmean(progress.losses or [math.nan]),
            "metric": stage.validation_metric,
            "validation": validation,
        })  # fmt: skip
        progress.losses.clear()

    def _next_stage(self) -> None:
        progress = self.progress
        progress.stage += 1
        if not self.done:
            self.model.load_state_dict(self.best_weights)
            progress.has_validated |= progress.best_cost < math.inf
            # Stages validate differently, so the best weights so far are scored again, for this stage to beat.
            validation = self.validations[progress.stage]
            progress.stage_updates, progress.best_stage_update, progress.best_cost = 0, 0, validation.cost(validation())
            if self._fresh_weights and self._is_restart[progress.stage]:
                self.model.load_state_dict(self._fresh_weights(progress.stage))
            self._update = self._update_type(self.model, self.stages[progress.stage])

    def state_dict(self) -> dict[str, Any]:
        """Tensors and plain values only."""
        return {
            "progress": asdict(self.progress),
            "weights": self.weights(),
            "best_weights": self.best_weights,
            "optimiser": copy.deepcopy(self._update.optimiser.state_dict()),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.progress, self.best_weights = TrainingProgress(**copy.deepcopy(state["progress"])), state["best_weights"]
        self.model.load_state_dict(state["weights"])
        if not self.done:
            self._update = self._update_type(self.model, self.stages[self.progress.stage])
            self._update.load_optimiser_state(state["optimiser"])
