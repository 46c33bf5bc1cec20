"""Replaces each `auto` in a config by its value, so that what is built, stored and compared is complete."""

import copy

import torch

from closure.app import build, calibration, checks, datasets, file_data, inspection, user_code
from closure.app.identity import digest
from closure.app.settings import AUTO, SPLITS, Settings
from closure.data.readers.splits import FEWEST_TO_HOLD_OUT
from closure.equations import Equation
from closure.errors import SetupError, require_count
from closure.tensors import per_sample

FINE_CELLS_PER_CELL = 8
SMALL_NETWORK = 1000  # parameters; the cost of full_soap grows with their square
LONGEST_FORECAST, LONGEST_UNROLL = 32, 8  # snapshots
# Until the data has been measured, these let everything else be checked.
PLACEHOLDERS = {"input_shift": 0.0, "input_scale": 1.0, "output_scale": 1.0, "rate_scale": 1.0, "difference": False}


def settled_data(given: Settings) -> tuple[Settings, list[str]]:
    """The settings with everything that defines the data filled in, and lines that say what was inferred."""
    settings = copy.deepcopy(given)
    settings["code_dir"] = user_code.make_importable(settings)
    notes = _settle_file(settings) if datasets.is_file(settings) else _settle_simulation(settings)
    settings["code_digest"] = user_code.source_digest(settings, ("pde", "network"))
    return settings, notes


def settled(given: Settings, will_train: bool) -> tuple[Settings, list[str]]:
    """`settled_data`, and then the model and its training. Only a job that can work gets as far as making data."""
    settings, notes = settled_data(given)
    if AUTO in (settings["solver"]["method"], settings["solver"]["step"]):
        calibration.settle_method(settings["solver"], _tried(build.equation(settings["pde"]), "pde"))
    if any(AUTO in settings[name].values() for name in ("evaluation", "training")):
        _settle_training(settings)
    if (provisional := _provisional(settings)) != settings:
        checks.checked_model(provisional, will_train)
        for split in SPLITS[1:]:  # not measured, but a fault in them is found now
            datasets.load(settings, split)
        _fill_network(settings, calibration.measure(settings, datasets.load(settings, "train")))
        notes.append(_describe_solver("Coarse model", settings["solver"]))
    return settings, notes


def _settle_file(settings: Settings) -> list[str]:
    if settings["data"]["initial_condition"]:
        raise SetupError("This config generates its data. To read data.path, use +experiment=own_data.")
    with file_data.open_file(settings) as file:
        file_data.settle_grid(settings, file)
        _tried(build.physics(settings["pde"]), "pde")
        notes = [*inspection.layout(file), *inspection.fit(settings, file)]
        file_data.settle_splits(settings, file)
        return [*notes, *inspection.usage(settings, file)]


def _settle_simulation(settings: Settings) -> list[str]:
    data, pde = settings["data"], settings["pde"]
    if "_target_" not in pde or not file_data.has_equation(settings) or not data["initial_condition"]:
        raise SetupError("Give an equation with pde=NAME, or a file with +experiment=own_data data.path=FILE.")
    if "_target_" not in data["fine"]:
        data["fine"] = {key: value for key, value in pde.items() if key != "subgrid"} | data["fine"]
    if data["fine"].get("cells") == AUTO:
        cells = [FINE_CELLS_PER_CELL * count for count in build.grid(pde).shape]
        data["fine"]["cells"] = cells if len(cells) > 1 else cells[0]
    is_own = bool(user_code.own_sections(settings, ("data.fine", "data.initial_condition")))
    is_open = AUTO in (data["dt"], data["solver"]["method"], data["solver"]["step"])
    if not (is_own or is_open):
        return []
    checks.require_room_for_data(settings)
    _tried(build.physics(pde), "pde")
    fine = _tried(build.equation(data["fine"], "data.fine"), "data.fine")
    states = calibration.initial_states(settings, fine)
    if is_own:
        # The cache must notice an edit. Values also catch one in an imported module, or in a notebook.
        times = per_sample(torch.arange(len(states), dtype=states.dtype), states)
        values = [calibration.rounded(x.detach().norm(), 8) for u in states for x in (u, *fine(times, states + u))]
        data["digest"] = digest([values, user_code.source_digest(settings, ("data.fine", "data.initial_condition"))])
    calibration.settle_simulation(settings, fine, states)
    solver = _describe_solver("Fine model", data["solver"])
    return [f"{solver} on {data['fine']['cells']} cells, with snapshots {data['dt']} apart"]


def _tried(equation: Equation, name: str) -> Equation:
    """Catches the usual slips in a user's class, which broadcasting would hide."""
    state = torch.zeros(3, equation.channels, *equation.grid.shape, dtype=torch.float64)
    rate = equation.explicit(per_sample(state.new_zeros(3), state), state)
    if getattr(rate, "shape", None) != state.shape:
        raise SetupError(
            f"{name}: {type(equation).__name__}.explicit must return a tensor shaped like u, (batch, channel, *space) "
            f"= {tuple(state.shape)}, not {tuple(getattr(rate, 'shape', ()))}. Its number of fields is `channels`."
        )
    return equation


def _describe_solver(label: str, spec: Settings) -> str:
    return f"{label:<13}{spec['method']}" + (f" in steps of {spec['step']:.6g}" if spec["step"] else "")


def _settle_training(settings: Settings) -> None:
    evaluation, training, provisional = settings["evaluation"], settings["training"], _provisional(settings)
    checks.require_room_for_network(provisional)
    warmup = build.model(provisional).warmup
    if training["optimiser"] == AUTO:
        training["optimiser"] = "full_soap" if build.parameter_count(provisional) <= SMALL_NETWORK else "soap"
    lengths = {split: datasets.length(settings, split) for split in SPLITS}
    if evaluation["context"] == AUTO:
        evaluation["context"] = warmup
    require_count("evaluation.context", evaluation["context"])
    room = min(lengths["validation"], lengths["test"]) - evaluation["context"]
    # Few trajectories must each give several forecasts.
    is_scarce = settings["data"]["test"]["trajectories"] < FEWEST_TO_HOLD_OUT
    if evaluation["steps"] == AUTO:
        evaluation["steps"] = max(1, min(LONGEST_FORECAST, room // 2 if is_scarce else room))
    require_count("evaluation.steps", evaluation["steps"])
    if evaluation["window_stride"] == AUTO:
        evaluation["window_stride"] = max(1, evaluation["steps"] // (4 if is_scarce else 1))
    if training["unroll"] == AUTO:
        training["unroll"] = max(1, min(LONGEST_UNROLL, min(lengths["train"], lengths["validation"]) - warmup))


def _fill_network(settings: Settings, values: Settings) -> None:
    for spec in (settings["scaling"], settings["network"]):
        spec |= {key: value for key, value in values.items() if spec.get(key) == AUTO}


def _provisional(settings: Settings) -> Settings:
    result = copy.deepcopy(settings)
    _fill_network(result, PLACEHOLDERS)
    if result["solver"]["step"] == AUTO:
        # An exponential scheme takes any step, and an explicit one may need a step that is not known yet.
        is_fixed = not result["solver"]["adaptive"] and result["solver"]["method"] in tuple(build.SCHEMES)
        result["solver"] |= {"step": None} | ({"method": "etdrk1"} if is_fixed else {})
    return result
