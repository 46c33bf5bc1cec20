"""The settings of one stage of training, and the schedules that follow from them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from closure.errors import SetupError, require_choice, require_count, require_positive, require_range
from closure.grid import Grid
from closure.linear import Linear
from closure.metrics import METRICS
from closure.models import Model
from closure.tensors import State
from closure.training.objectives import DerivativeLoss, LossTerm, Objective, TrajectoryLoss, equation_to_fit
from closure.training.penalties import PENALTIES
from closure.units import Units
from closure.walls import WalledGrid

WARM_UP_SHARE = 0.03
SHORTEST_RAMP_UNROLL = 2


@dataclass(frozen=True)
class Stage:
    """docs/keys.md describes each setting.

    A stage lasts `updates` batches of random windows or, if that is None, `epochs` passes over windows that
    tile the data. `validate_every`, `patience` and `teacher_forcing` count in the same unit.
    """

    objective: str = "trajectory"
    unroll: int = 8
    ramp: float | bool = False
    context: int | None = None
    snapshots: int | None = None
    labels: str = "stored"
    loss_decay: float = 0.0
    geometric: bool = False
    teacher_forcing: float | None = None
    input_noise: float = 0.0
    mirror: bool = False
    symmetries: tuple[Callable[[State], State], ...] = ()  # that `mirror` uses, if not -u(-x)
    loss_waves: float | None = None
    loss_order: float = 1.0
    grid: Grid | None = None  # which `loss_waves` needs
    penalty: str | None = None
    penalty_weight: float = 1e-6
    loss_terms: tuple[LossTerm, ...] = ()
    checkpoint: bool = False
    truncate: int | None = None
    units: Units | None = None

    updates: int | None = None
    epochs: int | None = None
    starts: int = 1
    batch_size: int = 32
    optimiser: str = "soap"
    learning_rate: float = 1e-2
    schedule: str = "linear"
    clip: float | None = None

    validate_every: int = 100
    validation_metric: str = "loss"
    validation_steps: int | None = None
    validation_trajectories: int | None = None
    validation_snapshots: int | None = None
    patience: int | None = None

    def __post_init__(self) -> None:
        require_choice("objective", self.objective, "trajectory", "derivative")
        require_choice("labels", self.labels, "stored", "finite_difference")
        require_choice("penalty", self.penalty, None, *PENALTIES)
        require_choice("optimiser", self.optimiser, "adam", "soap", "full_soap", "gauss_newton", "nelder_mead")
        require_choice("schedule", self.schedule, "constant", "linear")
        require_choice("validation_metric", self.validation_metric, "loss", *METRICS)
        for name in ("checkpoint", "mirror", "geometric"):
            require_choice(name, getattr(self, name), True, False)
        if not isinstance(self.ramp, bool):
            require_range("ramp", self.ramp, 0, 1)
        for name in ("unroll", "starts", "batch_size", "validate_every"):
            require_count(name, getattr(self, name))
        for name in ("loss_decay", "input_noise", "penalty_weight"):
            require_range(name, getattr(self, name))
        for name in ("learning_rate", "loss_order"):
            require_positive(name, getattr(self, name))
        optional_counts = ("context", "snapshots", "truncate", "updates", "epochs", "patience")
        for name in (*optional_counts, "validation_steps", "validation_trajectories", "validation_snapshots"):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name))
        for name in ("teacher_forcing", "clip", "loss_waves"):
            if getattr(self, name) is not None:
                require_positive(name, getattr(self, name))
        for name in ("geometric", "teacher_forcing", "input_noise", "penalty", "loss_terms", "clip", "truncate"):
            if self.optimiser == "gauss_newton" and getattr(self, name):
                raise SetupError(
                    f"{name} does not apply to gauss_newton. Switch it off, or use training.optimiser=soap."
                )
        if (self.updates is None) == (self.epochs is None):
            raise SetupError(
                "updates or epochs must give the length of training, and the other must be null. "
                "To stop a run early, use training.max_updates."
            )

    def tries(self) -> list[Stage]:
        """One stage for each of the `starts`, which share the updates or epochs."""
        length = self.updates or self.epochs or 0
        shares = [share for start in range(self.starts) if (share := len(range(start, length, self.starts)))]
        return [replace(self, starts=1, updates=self.updates and n, epochs=self.epochs and n) for n in shares]

    def given_snapshots(self, model: Model) -> int:
        return 1 if self.objective == "derivative" else max(self.context or 1, model.warmup)

    def predicted_snapshots(self, progress: float = 1.0) -> int:
        """The unroll grows geometrically to its full length over the share `ramp` of the updates."""
        if self.objective == "derivative":
            return 0
        if progress >= self.ramp:
            return self.unroll
        shortest = min(SHORTEST_RAMP_UNROLL, self.unroll)
        return round(shortest * (self.unroll / shortest) ** (progress / self.ramp))

    def window(self, model: Model) -> int:
        return self.given_snapshots(model) + self.predicted_snapshots()

    def loss(self, model: Model) -> Objective:
        if self.objective == "derivative":
            equation_to_fit(model)
            return DerivativeLoss(self.units, self._smoothing)
        weighting = self.loss_decay, self.checkpoint, self.truncate, self.geometric, self.units
        terms = tuple(term for term in self.loss_terms if term.weight)
        return TrajectoryLoss(self.given_snapshots(model), *weighting, terms, self._smoothing)

    @cached_property
    def _smoothing(self) -> Linear | None:
        if not self.loss_waves:
            return None
        if not (self.grid and self.grid.ndim) or isinstance(self.grid, WalledGrid):
            raise SetupError("training.loss_waves needs a periodic grid. Leave it out.")
        wavenumber = 2 * math.pi * self.loss_waves / max(self.grid.domain_extent)
        return Linear(self.grid, (1 + self.grid.wavenumbers_squared() / wavenumber**2) ** (-self.loss_order / 2))

    def rate_at(self, update: int, total: int) -> float:
        """`linear` rises over the first few percent of the updates and then falls to zero."""
        if self.schedule == "constant":
            return self.learning_rate
        return self.learning_rate * min((update + 1) / (WARM_UP_SHARE * total), 1 - update / total)

    def teacher_rate(self, elapsed: int) -> float | None:
        """Thesis Figure 4.6, which has teacher_forcing = 100 epochs."""
        if self.teacher_forcing is None:
            return None
        return 0.5 - 0.5 * math.tanh(elapsed / self.teacher_forcing - 2.5)
