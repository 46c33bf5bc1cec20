"""What the user types takes effect, or is refused."""

from collections.abc import Iterator, Sequence
from itertools import dropwhile
from typing import Any, NamedTuple

from omegaconf import DictConfig, OmegaConf, open_dict

from closure.app.config.arguments import Argument
from closure.app.config.schema import AUTO, SPLITS, Config, Data
from closure.errors import SetupError
from closure.keys import Plain, is_within, leaves

FILE_KEYS = list(dropwhile(lambda key: key != "path", Data.model_fields))  # the schema lists them last
SIMULATION_KEYS = (
    "seed",
    "fine",
    "tolerance",
    "solver",
    "spin_up",
    "early_spin_up",
    "device",
    *(f"{split}.conditions" for split in SPLITS),
)
# These only bound a length, so that one command can shorten any experiment. They are refused when swept.
LENGTHS = ("training.unroll", "training.ramp", "model.warmup", "evaluation.long_run_steps")


class Layer(NamedTuple):
    """One config file, with its values by their dotted keys."""

    name: str
    values: Plain
    group: str = ""
    is_shipped: bool = True


def has(values: Any, dotted_key: str) -> bool:
    """A value in place of a whole section counts, since the schema has a better message for that."""
    name, _, rest = dotted_key.partition(".")
    return not isinstance(values, dict) or (name in values and (not rest or has(values[name], rest)))


def let_typed_win(
    whole: DictConfig, layers: Sequence[Layer], arguments: Sequence[Argument], groups: set[str]
) -> dict[str, str]:
    """Hydra lets an experiment overwrite a typed option, and a stage a typed value. Returns what set each key."""
    values = [x for x in arguments if x.key not in groups or isinstance(x.value, dict)]
    typed = {key: x.text for x in values for key in leaves(x.value, x.key)}
    last = {key: (value, layer) for layer in layers for key, value in layer.values.items()}
    chosen = [layer for layer in layers if layer.group in groups]
    wanted = {key: (value, x) for x in chosen for key, value in x.values.items() if is_within(key, [x.group])}
    sources = {key: layer.name for key, (_, layer) in last.items()}
    with open_dict(whole):
        for key, (value, layer) in wanted.items():
            # The grid of a shipped equation is that of its experiment, and gives way to a file's.
            is_measured = last[key][0] == AUTO and layer.is_shipped and layer.group != "training"
            if last[key][1] is not layer and value not in ("???", {}) and not (is_measured or is_within(key, typed)):
                OmegaConf.update(whole, key, value, merge=False)
                sources[key] = layer.name
        for key in list(typed):
            section, _, length = key.rpartition(".")
            other = f"{section}.{'epochs' if length == 'updates' else 'updates'}"
            is_length = length in ("updates", "epochs") and is_within(key, ["training"])
            if is_length and other not in typed and OmegaConf.select(whole, key):
                OmegaConf.update(whole, other, None)
                typed[other] = typed[key]
        stages = OmegaConf.select(whole, "training.stages")
        for name in list(stages) if isinstance(stages, DictConfig) else ():
            stage = f"training.stages.{name!s}"
            if "training" in groups and not any(is_within(key, [stage]) for key in (*wanted, *typed)):
                del stages[name]
                continue
            for key in list(stages[name]) if isinstance(stages[name], DictConfig) else ():
                if {f"training.{key}", f"gradient.{key}"} & typed.keys() and f"{stage}.{key}" not in typed:
                    del stages[name][key]
    return sources | typed | {x.key: x.text for x in arguments if x not in values}


def require_matching_data(config: Config) -> None:
    """A shipped equation must not meet another's simulation merely because that was chosen by default."""
    coarse, fine, sources = config.pde.target, config.data.fine.target, config.context.sources
    is_default = sources.get("data.fine._target_", "").startswith("data/") and "data" not in sources
    is_shipped = not (config.pde.is_own or coarse in (None, "closure.CustomEquation", "closure.NoEquation"))
    is_same = str(fine).endswith(str(coarse).removeprefix("closure.")) or config.data.filter == "face_average"
    if is_default and is_shipped and not is_same:
        raise SetupError(
            f"The equation is {coarse}, but {sources['data.fine._target_']} simulates {fine}. Choose its own "
            "+experiment, or name the data that you mean with data=NAME."
        )


def _idle(config: Config) -> Iterator[tuple[str, Sequence[str]]]:
    """The keys that change nothing in this run, each with what it needs."""
    training, model = config.training, config.model
    stages = [training.plain() | overlay for overlay in (training.stages or {"only": {}}).values()]
    objectives = {stage["objective"] for stage in stages}
    if config.will_train and "trajectory" not in objectives and "work" not in config.evaluation.diagnostics:
        keys = [f"training.{key}" for key in ("unroll", "ramp", "loss_decay", "geometric", "teacher_forcing")]
        keys += ["training.loss_terms"]
        yield "training=trajectory", [*keys, *["gradient"] * (config.gradient.method != "backprop")]
    if "derivative" not in objectives:
        yield "training=derivative", ["training.labels"]
    if not any(stage["penalty"] for stage in stages):
        yield "a training.penalty", ["training.penalty_weight"]
    if not any(stage["loss_waves"] for stage in stages):
        yield "training.loss_waves", ["training.loss_order"]
    if not config.solver.has_tolerances:
        yield "solver.adaptive=true", ["solver.rtol", "solver.atol", "solver.max_steps"]
    if not (model.kind == "continuous" and model.memory):
        yield "latent channels, as in model=anode", ["model.decay", *["model.warmup"] * (not model.latent)]
    unread = {f"scaling.{key}" for key in config.scaling.plain()} - config.context.interpolated
    yield "a network that takes it", sorted(unread)
    if config.evaluation.lyapunov_time is None:
        yield "evaluation.lyapunov_time", ["evaluation.threshold"]
    if not {"lyapunov", "long_run", "ensemble", "climate"} & set(config.evaluation.shipped_diagnostics):
        yield "a diagnostic that runs for long", ["evaluation.long_run_steps"]
    if "climate" not in config.evaluation.diagnostics:
        yield "evaluation.diagnostics=[climate]", ["evaluation.climate_runs", "evaluation.climate_baseline"]
    if config.data.fine.cells != AUTO:
        yield "data.fine.cells=auto", ["data.tolerance"]
    if all(isinstance(x["unroll"], int) and x["unroll"] <= (config.gradient.truncate or 0) for x in stages):
        yield "a longer training.unroll", ["gradient.truncate"]
    if not config.pde.has_walls:
        yield "pde.boundary=dirichlet or neumann", ["pde.wall_values"]
    if config.pde.target == "closure.NavierStokes" and not config.pde.arguments.get("filter_rate"):
        yield "a pde.filter_rate above 0", ["pde.filter_cutoff"]
    if config.data.path:
        yield "generated data", [f"data.{key}" for key in SIMULATION_KEYS]
    else:
        yield "a data.path", [f"data.{key}" for key in FILE_KEYS]


def require_effect(arguments: Sequence[Argument], configs: Sequence[Config]) -> None:
    """Refuses an argument that changes nothing in any of the command's runs."""
    idle = [{key: need for need, keys in _idle(config) for key in keys} for config in configs]
    for argument in arguments:
        needs = [next((need for key, need in keys.items() if is_within(argument.key, [key])), None) for keys in idle]
        is_idle = any(needs) if argument.swept and argument.key == "gradient" else needs and all(needs)
        if is_idle and argument.value not in (None, False) and (argument.swept or argument.key not in LENGTHS):
            need = next(filter(None, needs))
            raise SetupError(f"{argument.text} would have no effect, since it needs {need}. Leave it out, or add that.")
