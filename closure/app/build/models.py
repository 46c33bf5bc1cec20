"""The model, and how it is trained and scored."""

from dataclasses import fields

import numpy as np
import torch
from torch import nn

from closure.app.build import equations, own_measures, symmetries
from closure.app.build.targets import call, instantiate, section
from closure.app.config.schema import Resolved
from closure.equations import ClosedEquation, Equation, InflowOutflow
from closure.equations.standardised import Standardised
from closure.errors import SetupError, require_choice
from closure.evaluation import Evaluation
from closure.gradients import GRADIENTS
from closure.keys import Plain
from closure.models import ContinuousModel, DiscreteModel, Model
from closure.modules import count_numbers, example_weight, in_precision, initialise_lazy_layers, seeded, trainable
from closure.solvers import Solver
from closure.solvers.standardised import InUnits
from closure.training import Stage
from closure.units import ConditionUnits, Units


def dtype(settings: Resolved) -> torch.dtype:
    return getattr(torch, settings.dtype)


def units(settings: Resolved) -> Units | None:
    if settings.units.scale is None:
        return None
    result = call("units", Units, settings.units.plain(include={"shift", "scale", "term"}))
    result.require_fields(equations.equation(settings).channels)
    return result


def network_units(settings: Resolved, count: int) -> Units | None:
    own = settings.units.of_network
    measured = call("units.of_network", Units, own) if own else units(settings)
    return measured.first(count) if measured and settings.units.network else None


def _conditions(settings: Resolved) -> ConditionUnits:
    if unknown := [name for name in settings.model.conditions if name not in settings.data.condition_axes]:
        raise SetupError(f"model.conditions names {unknown[0]}, which is not among data.conditions. Leave it out.")
    return {name: settings.units.conditions.get(name, (0.0, 1.0)) for name in settings.model.conditions}


def _with_tolerances_in(measured: Units | None, solver: Solver, settings: Resolved) -> Solver:
    return InUnits(solver, measured) if measured and settings.solver.has_tolerances else solver


def baseline(settings: Resolved, measured: Units | None = None) -> ContinuousModel:
    """The same coarse equation and solver with no network. `measured` stands in for units that are still unknown."""
    solver = _with_tolerances_in(measured or units(settings), equations.solver(settings), settings)
    return ContinuousModel(equations.equation(settings), solver, settings.interval)


def model(settings: Resolved) -> Model:
    """In the run's dtype on the CPU, with the initial weights of its seed."""
    require_choice("gradient.method", settings.gradient.method, *GRADIENTS)
    with section("model", settings.model.plain()):
        result = _continuous(settings) if settings.model.kind == "continuous" else _discrete(settings)
    return in_precision(result, dtype(settings)).eval()


def _continuous(settings: Resolved) -> Model:
    spec, base = settings.model, equations.interior(settings)
    if spec.defects or spec.latent or spec.prediction:
        raise SetupError(
            "defects, model.prediction and model.latent belong to discrete models. Use model=defects or recurrent."
        )
    scales = network_units(settings, base.channels)
    closed = ClosedEquation(
        base, network(settings), spec.physics, spec.memory, spec.decay, scales, _conditions(settings)
    )
    bounded = InflowOutflow(closed) if settings.pde.boundary == "inflow" else closed
    solver = GRADIENTS[settings.gradient.method](equations.solver(settings))
    solver = _with_tolerances_in(units(settings), solver, settings)
    return ContinuousModel(bounded, solver, settings.interval, spec.warmup if spec.memory else 1)


def _discrete(settings: Resolved) -> Model:
    spec, count, direct = settings.model, equations.interior(settings).channels, settings.model.kind == "direct"
    if settings.gradient.method != "backprop":
        raise SetupError(
            f"gradient={settings.gradient.method} differentiates an ODE, and a {spec.kind} model's network is not "
            "part of one. Use gradient=backprop, or model=closure."
        )
    if settings.pde.boundary == "inflow":
        raise SetupError("Inflow needs a continuous model: model=closure, model=neural_ode or model=anode.")
    predictor = baseline(settings) if spec.physics and not direct else None
    history = spec.memory, direct, spec.defects, spec.latent, spec.warmup if spec.latent else 1
    scales = network_units(settings, count)
    further = _conditions(settings), spec.prediction, equations.interior(settings).constraint
    return DiscreteModel(network(settings), settings.interval, count, predictor, *history, scales, *further)


def network_channels(settings: Resolved) -> tuple[int, int]:
    spec, count = settings.model, equations.interior(settings).channels
    with section("model", spec.plain()):
        inputs, outputs = DiscreteModel.network_channels(count, spec.memory, spec.defects, spec.latent)
    inputs, outputs = (count + spec.memory,) * 2 if spec.kind == "continuous" else (inputs, outputs)
    return inputs + count * spec.prediction + len(spec.conditions), outputs


def network(settings: Resolved, place: str = "cpu") -> nn.Module:
    known, (inputs, outputs) = equations.known(settings), network_channels(settings)
    if scales := network_units(settings, known.channels):
        known = Standardised(known, scales)
    sizes: Plain = {"inputs": inputs, "outputs": outputs, "latent": settings.model.latent}
    sizes |= {"conditions": len(settings.model.conditions), "dt": settings.interval}
    sizes |= {"defects": settings.model.memory * settings.model.defects}
    with equations.trying(settings), seeded(settings.seed), torch.device(place):
        result = instantiate(settings, settings.network, "network", grid=known.grid, equation=known, **sizes)
        if not isinstance(result, nn.Module):
            raise SetupError(f"network._target_ must give a torch.nn.Module, not a {type(result).__name__}.")
        example = torch.zeros(2, inputs, *known.grid.shape, dtype=dtype(settings))
        initialise_lazy_layers(result, lambda: in_precision(result, example.dtype)(example))
    return result


def parameter_count(settings: Resolved) -> int:
    """Those of a built-in network are counted without allocating them."""
    return count_numbers(trainable(network(settings, "cpu" if settings.network.is_own else "meta")))


def on_test_domain(settings: Resolved, trained: Model) -> Model:
    if settings.evaluation.domain_factor == 1:
        return trained
    longer = model(settings.on_test_domain()).to(example_weight(trained).device)
    try:
        longer.load_state_dict(trained.state_dict())
    except RuntimeError:
        raise SetupError("This network's weights belong to one grid. Leave out evaluation.domain_factor.") from None
    return longer


def fresh_weights(settings: Resolved, number: int) -> dict[str, torch.Tensor]:
    """Other initial weights, which no run of a nearby seed shares."""
    seed = int(np.random.SeedSequence([settings.seed, number]).generate_state(1)[0])
    return model(settings.replacing({"seed": seed})).state_dict()


def field_names(settings: Resolved, equation: Equation) -> tuple[str, ...]:
    """The equation's own or else the file's, if there is one for each field."""
    candidates = (x for x in (equation.names, settings.data.variable) if isinstance(x, tuple | list))
    return next((tuple(names) for names in candidates if len(set(names)) == len(names) == equation.channels), ())


def evaluation(settings: Resolved) -> Evaluation:
    options = settings.evaluation.plain(include={x.name for x in fields(Evaluation)})
    known = equations.known(settings)
    names = field_names(settings, known)
    return call("evaluation", Evaluation, options, units=units(settings), names=names, equation=known)


def stages(settings: Resolved) -> list[Stage]:
    """One stage for each entry of training.stages, which changes the other training settings."""
    given = settings.gradient.plain() | settings.training.plain() | {"units": units(settings)}
    given |= {"loss_terms": own_measures.loss_terms(settings), "grid": equations.state_grid(settings)}
    mirrors = any(own.get("mirror", given["mirror"]) for own in (settings.training.stages or {"": {}}).values())
    given["symmetries"] = symmetries.mirror_images(settings) if mirrors else ()
    common = {field.name: given[field.name] for field in fields(Stage)}
    named = {f"training.stages.{name}": own for name, own in (settings.training.stages or {}).items()}
    if name := next((name for name, own in named.items() if "loss_terms" in own), None):
        raise SetupError(f"{name} cannot have loss terms of its own. Give them as training.loss_terms.")
    return [call(name, Stage, common | own) for name, own in (named or {"training": {}}).items()]
