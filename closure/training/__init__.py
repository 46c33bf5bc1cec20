"""Objectives, and the one training loop."""

from closure.training.loop import Trainer
from closure.training.objectives import DerivativeLoss, Objective, TrajectoryLoss
from closure.training.penalties import PENALTIES
from closure.training.stage import Stage

__all__ = ["PENALTIES", "DerivativeLoss", "Objective", "Stage", "Trainer", "TrajectoryLoss"]
