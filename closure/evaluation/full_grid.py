"""The scores of a reduced model on the grid that it was reduced from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from closure.basis import Basis
from closure.data import Trajectories
from closure.equations import Equation
from closure.evaluation.metrics import Evaluation
from closure.models import Model
from closure.tensors import Snapshots
from closure.units import Units, by_field


def projected(data: Trajectories, basis: Basis) -> Trajectories:
    """The coefficients of the snapshots, and of their derivatives."""
    derivatives = None if data.derivatives is None else basis.project_change(data.derivatives)
    conditions = data.conditions.without_space()
    return replace(data, snapshots=basis.project(data.snapshots), derivatives=derivatives, conditions=conditions)


@dataclass(frozen=True)
class FullGridEvaluation(Evaluation):
    """Gives a model the coefficients of the past, and scores the fields that its forecast stands for.

    With `projection`, the reference's own coefficients take the place of the forecast. No model has a smaller error.
    """

    basis: Basis | None = None
    projection: bool = False

    @staticmethod
    def like(
        evaluation: Evaluation, basis: Basis, names: tuple[str, ...] = (), equation: Equation | None = None
    ) -> FullGridEvaluation:
        """With the windows of an `evaluation` of coefficients. Fields are pooled as the basis weights them."""
        scale = basis.scale.tolist()
        units = Units(by_field(basis.mean[None]).mean(1).tolist(), scale, scale)
        on_grid = replace(evaluation, channels=None, units=units, names=names, equation=equation)
        return FullGridEvaluation(**vars(on_grid), basis=basis)

    def predict(self, model: Model, windows: Trajectories) -> Snapshots:
        assert self.basis is not None
        reduced = projected(windows, self.basis)
        coefficients = reduced.snapshots[:, self.context :] if self.projection else super().predict(model, reduced)
        return self.basis.reconstruct(coefficients)

    def compared(self, models: dict[str, Model]) -> Iterator[tuple[str, Evaluation, Model]]:
        """How to score each of the `models`, and then the projection."""
        yield from ((name, self, model) for name, model in models.items())
        yield "projection", replace(self, projection=True), next(iter(models.values()))
