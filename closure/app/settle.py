"""Replaces each `auto` in a config by its value, so that what is built, stored and compared is complete."""

import copy
import math

import torch

from closure.acceleration import Accelerator
from closure.app import build, calibration, checks, datasets, file_data, inspection, reference, user_code
from closure.app.identity import digest
from closure.app.settings import AUTO, SPLITS, Settings, lookup, one_or_all
from closure.data import Trajectories
from closure.data.readers.splits import FEWEST_TO_HOLD_OUT
from closure.equations import Equation
from closure.errors import SetupError, require_count
from closure.tensors import per_sample
from closure.units import WithNetwork

# What suits one equation, and is chosen again when a run is evaluated on another.
MEASURED_KEYS = ("data.fine.cells", "data.solver.step", "solver.step")
FINE_CELLS_PER_CELL = 8
MOST_SHIFTS, SCARCE_NUMBERS = 4, 2**18
SMALL_NETWORK = 1000  # parameters; the cost of full_soap grows with their square
LONGEST_FORECAST, LONGEST_UNROLL = 32, 8  # snapshots
DECAY_PER_SNAPSHOT = 0.12  # of latent channels, as in the thesis


def settled_data(given: Settings, accelerator: Accelerator | None = None) -> tuple[Settings, list[str]]:
    """The settings with everything that defines the data filled in, and lines that say what was inferred."""
    settings = copy.deepcopy(given)
    if not isinstance(settings["measured"], list):
        raise SetupError("measured is filled in by the run. Leave it out.")
    settings["measured"] = [
        key for key in MEASURED_KEYS if lookup(settings, key) == AUTO or key in settings["measured"]
    ]
    settings["code_dir"] = user_code.make_importable(settings)
    if datasets.is_file(settings):
        notes = _settle_file(settings)
    else:
        notes = _settle_simulation(settings, accelerator or datasets.generator(settings))
    settings["code_digest"] = user_code.source_digest(settings, ("pde", "network"))
    return settings, notes


def settled(given: Settings, will_train: bool, accelerator: Accelerator | None = None) -> tuple[Settings, list[str]]:
    """`settled_data`, and then the model and its training. Only a job that can work gets as far as making data."""
    settings, notes = settled_data(given, accelerator)
    if settings["model"]["decay"] == AUTO:
        settings["model"]["decay"] = calibration.rounded(DECAY_PER_SNAPSHOT / build.snapshot_interval(settings))
    if AUTO in (settings["solver"]["method"], settings["solver"]["step"]):
        calibration.settle_method(settings["solver"], _tried(build.equation(settings["pde"]), "pde"))
    if any(AUTO in settings[name].values() for name in ("evaluation", "training")):
        _settle_training(settings)
    if (provisional := _provisional(settings)) != settings:
        network = WithNetwork.within(checks.checked_model(provisional, will_train)).network
        # Only the training data is measured, but a fault in the others is found now.
        train, *others = (datasets.load(settings, split, accelerator) for split in SPLITS)
        pairs = calibration.typical_pairs(train)
        if not datasets.is_file(settings):
            last = max(float(data.start_times.max()) + data.length * data.dt for data in (train, *others))
            notes += calibration.settle_precision(settings, pairs, last)
        calibration.settle_step(settings, train)
        notes.append(_describe_solver("Coarse model", settings["solver"]))
        notes += calibration.settle_scales(settings, pairs, network)
    return settings, notes


def _settle_file(settings: Settings) -> list[str]:
    data = settings["data"]
    if data["initial_condition"]:
        raise SetupError("This config generates its data. To read data.path, use +experiment=own_data.")
    with file_data.open_file(settings) as file:
        file_data.settle_grid(settings, file)
        shape = _tried(build.physics(settings["pde"]), "pde").grid.shape
        found = file_data.file_digest(settings)
        notes = [*inspection.layout(file), *inspection.fit(settings, file, is_accepted=data["digest"] == found)]
        file_data.settle_splits(settings, file, found)
        notes += inspection.usage(settings, file)
        pairs, last = file.pairs(data["dt"]), file.time_span(data["dt"])[1]
    # The file is stored in the run's precision, which must therefore be chosen before it is read.
    coarse = Trajectories(build.coarsening(settings)(pairs.snapshots, shape), pairs.dt, pairs.start_times)
    notes += calibration.settle_precision(settings, coarse, last)
    data["dtype"] = settings["dtype"] if data["dtype"] == AUTO else data["dtype"]
    if data["shifts"] == AUTO:
        data["shifts"] = _useful_shifts(settings)
    return notes


def _useful_shifts(settings: Settings) -> int:
    """A little data is also filtered at other offsets, if neither the equation nor the network depends on position."""
    equation, train = build.physics(settings["pde"]), settings["data"]["train"]
    numbers = train["trajectories"] * train["snapshots"] * equation.channels * math.prod(equation.grid.shape)
    most = min(MOST_SHIFTS, build.grid(settings["data"]["fine"]).shape[-1] // equation.grid.shape[-1])
    if most == 1 or numbers >= SCARCE_NUMBERS or user_code.own_sections(settings, ("network",)):
        return 1
    return most if datasets.is_uniform(settings) else 1


def _settle_simulation(settings: Settings, accelerator: Accelerator) -> list[str]:
    data, pde = settings["data"], settings["pde"]
    if "_target_" not in pde or not file_data.has_equation(settings) or not data["initial_condition"]:
        raise SetupError("Give an equation with pde=NAME, or a file with +experiment=own_data data.path=FILE.")
    if "_target_" not in data["fine"]:
        data["fine"] = {key: value for key, value in pde.items() if key != "subgrid"} | data["fine"]
    if refine := data["fine"].get("cells") == AUTO:
        data["fine"]["cells"] = one_or_all([FINE_CELLS_PER_CELL * count for count in build.grid(pde).shape])
    is_own = bool(user_code.own_sections(settings, ("data.fine", "data.initial_condition")))
    notes = []
    if is_own or refine or AUTO in (data["dt"], data["solver"]["method"], data["solver"]["step"]):
        checks.require_room_for_data(settings)
        _tried(build.physics(pde), "pde")
        _tried(build.equation(data["fine"], "data.fine"), "data.fine")
        error = reference.settle_simulation(settings, refine and data["tolerance"] is not None, accelerator)
        solver = _describe_solver("Fine model", data["solver"])
        notes.append(f"{solver} on {data['fine']['cells']} cells, with snapshots {data['dt']} apart{error}")
    if is_own:
        data["digest"] = _behaviour_digest(settings)
    build.locate(settings, build.grid(data["fine"], "data.fine"))
    return notes


def _behaviour_digest(settings: Settings) -> str:
    """The cache must notice an edit. Values also catch one in an imported module, or in a notebook."""
    fine = build.equation(settings["data"]["fine"], "data.fine")
    states = reference.initial_states(settings, fine)
    times = per_sample(torch.arange(len(states), dtype=states.dtype), states)
    values = [calibration.rounded(x.detach().norm(), 8) for u in states for x in (u, *fine(times, states + u))]
    return digest([values, user_code.source_digest(settings, ("data.fine", "data.initial_condition"))])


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
        if build.has_inflow(settings["pde"]) or settings["pde"].get("subgrid"):  # their channels are not the flow
            evaluation["channels"] = evaluation["channels"] or build.physics(settings["pde"]).channels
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


def _provisional(settings: Settings) -> Settings:
    """Until the data has been measured, these values let everything else be checked."""
    result = copy.deepcopy(settings)
    for name in ("scaling", "network"):
        calibration.fill(result[name], calibration.NEUTRAL_SCALES | {"difference": False})
    if AUTO in result["units"].values():
        result["units"] = {"shift": None, "scale": None, "term": None, "network": False}
    result["dtype"] = "float64" if result["dtype"] == AUTO else result["dtype"]
    if result["solver"]["step"] == AUTO:
        # An exponential scheme takes any step, and an explicit one may need a step that is not known yet.
        is_fixed = not result["solver"]["adaptive"] and result["solver"]["method"] in tuple(build.SCHEMES)
        result["solver"] |= {"step": None} | ({"method": "etdrk1"} if is_fixed else {})
    return result
