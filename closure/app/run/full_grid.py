"""The part of a reduced model's evaluation that is on the full grid."""

from typing import Any

from closure.app.build import equations, models
from closure.app.config.schema import Resolved
from closure.data import Trajectories
from closure.evaluation.full_grid import FullGridEvaluation
from closure.models import Model
from closure.reporting.run_figures import Figures


def evaluate(
    settings: Resolved, scored: dict[str, Model], test: Trajectories, figures: Figures | None
) -> dict[str, Any]:
    """The scores of the models and of the projection, against `test` data that was not projected."""
    full, basis = equations.physics(settings), settings.context.basis
    assert basis is not None
    evaluation = FullGridEvaluation.like(models.evaluation(settings), basis, models.field_names(settings, full), full)
    scores, first_forecasts = {}, {}
    for name, way, model in evaluation.compared(scored):
        scores[name] = way(model, test)
        prediction, reference = next(way.forecasts(model, test.head(1, way.window)))
        first_forecasts[name] = prediction[0]
    if figures:
        figures.full_grid(first_forecasts | {"reference": reference[0]}, scores, full.grid, evaluation)
    return {name: result.summary() | {"relative": evaluation.is_relative} for name, result in scores.items()}
