"""What a run does with its final weights: scores, diagnostics, forecasts and figures."""

from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from closure.acceleration import Accelerator
from closure.app.build import climates, datasets, equations, models, own_measures
from closure.app.config.schema import Resolved
from closure.data import Trajectories
from closure.data.forecasts import write_forecasts
from closure.equations import NoEquation
from closure.evaluation import Scores, diagnostics
from closure.evaluation.a_priori import a_priori, closure_terms
from closure.files import write_stamped
from closure.models import ContinuousModel, Model
from closure.modules import example_weight, in_precision
from closure.solvers import FixedSolver, RungeKutta

if TYPE_CHECKING:
    from closure.reporting.run_figures import Figures


class Assessment:
    """`model` is on the grid of the training data, and `baseline` on that of the test data."""

    def __init__(
        self,
        settings: Resolved,
        model: Model,
        baseline: ContinuousModel | None,
        accelerator: Accelerator,
        path: Path,
        title: str,
    ) -> None:
        self.trained_with, self.model, self.baseline, self.accelerator = settings, model, baseline, accelerator
        self.settings, self.path, self.title = settings.on_test_domain(), path, title
        self.evaluation = models.evaluation(self.settings)
        self.scored = {"test": models.on_test_domain(settings, model)} | ({"baseline": baseline} if baseline else {})

    def run(self, test: Trajectories, validation: Trajectories | None, history: list[dict[str, Any]]) -> dict[str, Any]:
        """Writes all files but the metrics, and returns its part of those."""
        settings, evaluation = self.settings, self.evaluation
        with self._forecasting(test):
            scores = {part: evaluation(model, test) for part, model in self.scored.items()}
            first = self._first_forecasts(test)
            validated = self._validation_scores(validation) if validation else {}
        results: dict[str, Any] = {
            part: found.summary() | {"relative": evaluation.is_relative} for part, found in (scores | validated).items()
        }
        results["a_priori"], transfers = self._a_priori(validation) if validation else (None, {})
        details = {part: found.details() for part, found in (scores | validated).items()}
        write_stamped(self.path / "scores.json", details | {"transfer": transfers})
        if found := self._diagnostics(test, validation):
            write_stamped(self.path / "diagnostics.json", found)
        if "climate" in found:
            results["climate"] = {key: x for key, x in found["climate"].items() if key != "curves"}
        figures = self._figures(test.dt, first, scores) if settings.figures else None
        if figures:
            from closure.reporting.diagnostic_figures import draw_diagnostics

            figures.transfer(transfers, scores["test"].task["shells"])
            draw_diagnostics(figures, found, scores["test"].task["shells"])
            figures.loss(history)
        if settings.reduction.modes:
            from closure.app.run import full_grid

            unprojected = datasets.on_grid(settings, "test").to(test.snapshots.device, test.snapshots.dtype)
            with self._forecasting(test):
                results["full_grid"] = full_grid.evaluate(settings, self.scored, unprojected, figures)
        return results

    def _forecasting(self, test: Trajectories) -> AbstractContextManager[None]:
        evaluation = self.evaluation
        return self.accelerator.active(evaluation.steps, len(evaluation.window_starts(test)[0]), "evaluation")

    def _first_forecasts(self, test: Trajectories) -> dict[str, torch.Tensor]:
        """Those of the first trajectories, which are also written, with their reference."""
        evaluation, count = self.evaluation, self.settings.forecasts
        windows = test.head(max(1, count), evaluation.window)
        first = {"reference": windows.snapshots[:, evaluation.context :]}
        for part, model in self.scored.items():
            first[part] = torch.cat([piece for piece, _ in evaluation.forecasts(model, windows)])
        if count:
            fields = {"forecast" if part == "test" else part: u for part, u in first.items()}
            times = windows.start_times + (evaluation.context - 1) * test.dt
            write_forecasts(self.path / "forecasts.h5", fields, equations.state_grid(self.settings), test.dt, times)
        return {part: u[0] for part, u in first.items()}

    def _validation_scores(self, validation: Trajectories) -> dict[str, Scores]:
        """By forecasts like the test's, or as long as the validation data allows."""
        evaluation = models.evaluation(self.trained_with)
        steps = min(evaluation.steps, validation.length - evaluation.context)
        return {"validation": replace(evaluation, steps=steps)(self.model, validation)} if steps > 0 else {}

    def _a_priori(self, validation: Trajectories) -> tuple[dict[str, Any] | None, dict[str, Any]]:
        """On the validation data, since generated test data has no derivatives."""
        settings, like = self.trained_with, example_weight(self.model)
        is_whole = settings.model.kind == "direct" or not settings.model.physics
        if not (self.baseline or is_whole) or validation.length <= self.model.warmup:
            return None, {}
        if is_whole:  # the term is then all of the rate of change
            nothing = NoEquation(equations.state_grid(settings), self.model.observed)
            baseline = ContinuousModel(nothing, FixedSolver(RungeKutta("Euler")), self.model.dt)
        else:
            baseline = in_precision(models.baseline(settings), like.dtype).to(like.device)
        with Accelerator(False).active():  # a single step does not repay a recording
            terms = closure_terms(self.model, baseline, validation)
        scores, transfers = a_priori(terms, models.evaluation(settings))
        return scores | {"is_whole_rate": is_whole}, transfers

    def _diagnostics(self, test: Trajectories, validation: Trajectories | None) -> dict[str, Any]:
        settings, model = self.settings, self.scored["test"]
        names, steps = settings.evaluation.shipped_diagnostics, settings.evaluation.long_run_steps
        test = datasets.with_longer_conditions(settings, test, diagnostics.snapshots_needed(names, model, steps))
        is_driven = settings.pde.boundary != "periodic" or any(settings.data.condition_axes.values())
        layout = equations.known(settings).channels, bool(settings.pde.subgrid), is_driven
        tested = diagnostics.TestedModel(model, test, validation, self.evaluation, steps, *layout, self._climate)
        with self.accelerator.active(label="diagnostics"):
            return diagnostics.run(names, tested, self.baseline, own_measures.diagnostics(settings))

    def _climate(self) -> dict[str, Any]:
        assert self.baseline
        return climates.scores(self.settings, self.scored["test"], self.baseline)

    def _figures(self, dt: float, first: dict[str, torch.Tensor], scores: dict[str, Scores]) -> Figures:
        from closure.reporting.run_figures import Figures  # matplotlib takes a while to load

        figures = Figures(self.path / "figures", self.title, dt, self.evaluation)
        grid = equations.state_grid(self.settings)
        if grid.ndim > 1:
            figures.planes(first, grid)
            figures.spectra(scores)
        elif grid.ndim:
            figures.forecast(first["reference"], first["test"], scores["test"], grid)
        else:
            figures.curves({part: first[part] for part in (*self.scored, "reference")})
        figures.error_growth(scores)
        if self.evaluation.correlation:
            figures.correlation(scores)
        return figures
