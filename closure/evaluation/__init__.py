"""Scores of forecasts, and diagnostics of trained models."""

from closure.evaluation.metrics import Evaluation, valid_steps
from closure.evaluation.scores import Scores

__all__ = ["Evaluation", "Scores", "valid_steps"]
