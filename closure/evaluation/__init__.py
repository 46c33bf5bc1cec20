"""Scores of forecasts, and diagnostics of trained models."""

from closure.evaluation.metrics import Evaluation, Scores, valid_steps

__all__ = ["Evaluation", "Scores", "valid_steps"]
