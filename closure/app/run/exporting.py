"""Exports a run's model."""

from pathlib import Path
from statistics import fmean

from closure.app.build import equations, models
from closure.app.config.schema import Resolved
from closure.app.run.description import describe
from closure.export import Samples, Step, export, format_of
from closure.keys import Plain
from closure.models import Model
from closure.units import Scaling

# For a condition of which the settings give no size. It is positive and small, as a viscosity must be.
UNKNOWN_CONDITION = (0.02, 0.01)


def export_run(settings: Resolved, trained: Model, path: Path, part: str | None, batch: int | None) -> Plain:
    form = format_of(path)
    part = form.checked_part(part, batch)
    # A gradient method changes no value, and its backward pass cannot be exported.
    model = models.model(settings.replacing({"gradient.method": "backprop"}))
    model.load_state_dict(trained.state_dict())
    step = Step(model, equations.state_grid(settings), settings.data.condition_axes, settings.data.dt)
    return export(step, part, _samples(settings), describe(settings, part), path, form, batch)


def _samples(settings: Resolved) -> Samples:
    units, scaling = models.units(settings), settings.scaling
    fields = units.of_states() if units else Scaling([scaling.input_shift], [scaling.input_scale])
    return Samples(fields, {name: _condition_size(settings, name) for name in settings.data.condition_axes})


def _condition_size(settings: Resolved, name: str) -> tuple[float, float]:
    """Its mean, and how far it may lie from that."""
    if name in settings.units.conditions:
        mean, deviation = settings.units.conditions[name]
        return mean, deviation / 2
    drawn = settings.data.drawn_in("train").get(name)
    numbers = [x for x in (drawn if isinstance(drawn, tuple) else [drawn]) if isinstance(x, float)]
    return (fmean(numbers), (max(numbers) - min(numbers)) / 2) if numbers else UNKNOWN_CONDITION
