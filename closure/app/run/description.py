"""What an exported file says of its run: what the closure is valid for, what its channels are, and how it is used."""

from pathlib import Path
from typing import Any

import closure
from closure.app.build import equations, models
from closure.app.config.schema import Resolved
from closure.keys import Plain
from closure.solvers.external import METHODS as ADAPTIVE_METHODS
from closure.solvers.fixed import count_steps

# Of the equations that have one scheme, and so no setting that names it.
SCHEMES = {
    "closure.Burgers": "finite_volume_jameson",
    "closure.KortewegDeVries": "skew_symmetric_finite_difference",
    "closure.SkewSymmetricBurgers": "skew_symmetric_finite_difference",
    "closure.NavierStokes": "spectral",
    "closure.StaggeredFlow": "staggered_finite_volume",
    "closure.TwoLayerFlow": "spectral",
    "closure.Lorenz96": "none",
    "closure.NoEquation": "none",
}
# A program applies it to the network's output. With plain weights that is left to their reader.
CONSTRAINTS = {
    "closure.NavierStokes": "zero mean",
    "closure.TwoLayerFlow": "zero mean",
    "closure.StaggeredFlow": "zero divergence",
}
USES = {
    ("continuous", True): "Add the output to du/dt of the coarse equation, at every stage of the time solver.",
    ("continuous", False): "The output is the whole of du/dt.",
    (
        "discrete",
        True,
    ): "Once a snapshot: advance the coarse equation by dt, and add dt times the output for the old u.",
    ("discrete", False): "Once a snapshot: add dt times the output to u.",
    ("direct", False): "Once a snapshot: the output is the next u.",
}


def describe(settings: Resolved, part: str) -> Plain:
    pde, data, spec, grid = settings.pde, settings.data, settings.model, equations.grid(settings)
    has_physics = spec.physics and spec.kind != "direct"
    inputs, outputs = _channels(settings, part)
    return {
        "version": closure.__version__,
        "use": "The output is the state dt later." if part == "step" else _use(settings, has_physics),
        "input_channels": inputs,
        "output_channels": outputs,
        "kind": spec.kind,
        "constraint": CONSTRAINTS.get(
            str(pde.target), "that of the equation" if equations.interior(settings).constraint else "none"
        ),
        "physics": has_physics,
        "equation": pde.target,
        "equation_arguments": _without_paths(pde.plain(include=set(pde.arguments))),
        "scheme": _without_paths(pde.arguments.get("scheme", SCHEMES.get(str(pde.target), f"that of {pde.target}"))),
        **pde.plain(include={"boundary", "subgrid", *["wall_values"] * pde.has_walls}),
        "modes": settings.reduction.modes,
        **{key: list(getattr(grid, key)) for key in ("spacing", "domain_extent", "origin")},
        **(_solver(settings) if has_physics or spec.kind == "continuous" else {"solver": "none", "solver_step": None}),
        **data.plain(include={"filter", "filter_width"}),
        "fine_cells": list(equations.grid(settings, fine=True).shape),
        "network": settings.network.target,
        "network_arguments": _without_paths(settings.network.plain(include=set(settings.network.arguments))),
    }


def _solver(settings: Resolved) -> Plain:
    solver, dt = settings.solver, settings.interval
    is_adaptive = solver.adaptive or solver.method in ADAPTIVE_METHODS
    step = None if is_adaptive else dt / count_steps(dt, solver.step or dt)
    tolerances = solver.plain(include={"rtol", "atol"}) if solver.has_tolerances else {}
    return {"solver": solver.method, "solver_step": step} | tolerances


def _use(settings: Resolved, has_physics: bool) -> str:
    spec = settings.model
    sentences = [USES[spec.kind, has_physics]]
    if spec.kind == "continuous" and spec.memory:
        sentences.append(f"The latent channels h obey dh/dt = their output - {spec.decay} h.")
    if spec.latent:
        sentences.append("The latent outputs are the latent inputs of the next snapshot.")
    if settings.pde.boundary == "inflow":
        sentences.append("Add the ghost cells to both ends of the input, and cut them off the output.")
    return " ".join(sentences)


def _channels(settings: Resolved, part: str) -> tuple[list[str], list[str]]:
    spec, equation = settings.model, equations.interior(settings)
    fields = list(models.field_names(settings, equation) or (f"field_{n}" for n in range(equation.channels)))
    if part == "step":
        state = fields + [f"hidden_{n}" for n in range(models.model(settings).hidden)]
        return state, state
    latent = [f"latent_{n}" for n in range(spec.memory if spec.kind == "continuous" else spec.latent)]
    if spec.kind == "continuous":
        return [*fields, *latent, *spec.conditions], fields + latent
    times = [f"[-{age}]" if age else "" for age in range(spec.memory, -1, -1)]
    states = [name + time for time in times for name in fields]
    defects = [f"defect_{name}{time}" for time in times[1:] for name in fields if spec.defects]
    predictions = [f"prediction_{name}" for name in fields if spec.prediction]
    return [*states, *defects, *predictions, *spec.conditions, *latent], fields + latent


def _without_paths(value: Any) -> Any:
    """An argument of a user's class may name a file."""
    if isinstance(value, dict):
        return {name: _without_paths(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_without_paths(inner) for inner in value]
    is_path = isinstance(value, str) and (value.startswith("~") or Path(value).is_absolute())
    return Path(value).name if is_path else value
