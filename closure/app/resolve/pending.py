"""The values that are still to be measured, and stand-ins with which all else can be built meanwhile."""

from typing import Any

from closure.app.config.schema import AUTO, SPLITS, Config, Resolved
from closure.errors import SetupError
from closure.grid import one_or_all
from closure.keys import Plain, changed, leaves, lookup
from closure.solvers.by_name import SCHEMES

FINE_CELLS_PER_CELL = {1: 8, 2: 4, 3: 2}  # to begin with, by the number of axes
# The scales that a network can ask for, with the values that leave it as it is.
NEUTRAL = {"input_shift": 0.0, "input_scale": 1.0, "output_scale": 1.0, "rate_scale": 1.0}
STAND_INS: Plain = {
    **{f"scaling.{key}": value for key, value in NEUTRAL.items()},
    **{f"data.{split}.{key}": 1 for split in SPLITS for key in ("trajectories", "snapshots")},
    **dict.fromkeys(
        ("pde.cells", "pde.channels", "pde.domain_extent", "data.fine.cells", "data.fine.domain_extent"), 1
    ),
    **dict.fromkeys(("data.dt", "data.shifts", "model.decay", "training.unroll"), 1),
    **dict.fromkeys(("evaluation.steps", "evaluation.context", "evaluation.window_stride"), 1),
    **dict.fromkeys(("solver.step", "data.solver.step", "units.shift", "units.scale", "units.term")),
    **dict.fromkeys(("solver.method", "data.solver.method"), "etdrk1"),
    **dict.fromkeys(("dtype", "data.dtype"), "float64"),
    **{"units.network": False, "units.conditions": {}, "model.conditions": [], "training.optimiser": "adam"},
}


def wanted(config: Config) -> dict[str, str]:
    """The network's arguments that wait for a measurement, each with the name of that."""
    found = {
        key: value.removeprefix(AUTO).strip() or key for key, value in config.network.arguments.items() if _waits(value)
    }
    return {f"network.{key}": name for key, name in found.items() if name in (*NEUTRAL, "difference")}


def _waits(value: Any) -> bool:
    return isinstance(value, str) and value.partition(" ")[0] == AUTO


def pending(config: Config) -> list[str]:
    return [key for key, value in leaves(config.plain()).items() if key in STAND_INS and value == AUTO] + [
        *wanted(config)
    ]


def provisional(config: Config) -> Resolved:
    values, keys = config.plain(), pending(config)
    changes = {key: STAND_INS.get(key) for key in keys} | {
        key: NEUTRAL.get(x, False) for key, x in wanted(config).items()
    }
    if "data.fine.cells" in keys and (cells := config.pde.cells) != AUTO:
        shape = cells if isinstance(cells, tuple) else [cells]
        changes["data.fine.cells"] = one_or_all([FINE_CELLS_PER_CELL.get(len(shape), 1) * count for count in shape])
    if any(key.startswith("units.") for key in keys if key != "units.conditions"):
        changes["units"] = {}
    for name in ("solver", "data.solver"):
        # An exponential scheme takes any step, and an explicit one may need a step that is not known yet.
        if f"{name}.step" in keys and has_fixed_steps(lookup(values, name)):
            changes[f"{name}.method"] = "etdrk1"
    return Resolved.of(changed(values, changes), config.context)


def has_fixed_steps(solver: Plain) -> bool:
    return not solver["adaptive"] and solver["method"] in SCHEMES


def complete(config: Config) -> Resolved:
    if keys := pending(config):
        raise SetupError(f"{keys[0]} cannot be auto here, since there is nothing to measure it on. Give it a value.")
    return Resolved.of(config.plain(), config.context)
