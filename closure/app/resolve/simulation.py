"""The settings of a fine simulation."""

from collections.abc import Sequence
from dataclasses import replace

from closure.acceleration import Accelerator
from closure.app.build import checks, datasets, equations, files, simulations
from closure.app.config.schema import AUTO, SPLITS, WALL_KEYS, Call, Config
from closure.app.resolve.fingerprint import data_digest
from closure.app.resolve.pending import has_fixed_steps, pending, provisional
from closure.calibration import probes, reference
from closure.data.filters import filtered_grid
from closure.equations import Equation
from closure.errors import SetupError
from closure.grid import Grid, one_or_all
from closure.keys import is_within
from closure.solvers.automatic import suitable_scheme
from closure.solvers.by_name import SCHEMES

MOST_HALVINGS = 6  # of data.dt=auto, for the sake of a condition
ONLY_FROM_A_FILE = ("pde", "data.dtype", "data.shifts", *(f"data.{split}" for split in SPLITS))


def located(config: Config, fine: Grid) -> Config:
    """With the coarse grid's centres at the points where the filter gives its values."""
    if not config.data.locate:
        return config
    settings = provisional(config)
    origin = filtered_grid(fine, equations.grid(settings).shape, simulations.coarsening(settings)).origin
    return config.replacing({"pde.origin": one_or_all(origin) if any(origin) else 0.0})


def with_method(config: Config, name: str, equation: Equation) -> Config:
    """Chooses the scheme of the solver called `name`. One that controls its own steps needs none to be measured."""
    spec = (config.solver if name == "solver" else config.data.solver).plain()
    spec["method"] = suitable_scheme(equation).name.lower() if spec["method"] == AUTO else spec["method"]
    spec["step"] = None if spec["step"] == AUTO and not has_fixed_steps(spec) else spec["step"]
    return config.replacing({name: spec})


def describe_solver(label: str, method: str | None, step: object) -> str:
    return f"{label:<13}{method}" + (f" in steps of {step:.6g}" if step else "")


def outline(config: Config, notes: list[str]) -> Config:
    pde, data = config.pde, config.data
    if not (pde.target and files.has_equation(config) and data.initial_condition.target):
        raise SetupError("Give an equation with pde=NAME, or a file with +experiment=own_data data.path=FILE.")
    if keys := [key for key in pending(config) if is_within(key, ONLY_FROM_A_FILE)]:
        raise SetupError(f"{keys[0]} cannot be auto for generated data. Give it a value.")
    if not data.fine.target:
        config = config.replacing({"data.fine": pde.plain(exclude={"subgrid"}) | data.fine.plain(exclude_unset=True)})
    elif pde.has_walls:
        config = config.replacing({"data.fine": pde.plain(include=WALL_KEYS) | data.fine.plain(exclude_unset=True)})
    _require_drawn(config)
    checks.require_room_for_data(settings := provisional(config))
    fine, starts = equations.equation(settings, fine=True), simulations.starts(settings)
    starts.states(fine, simulations.first_trajectories(settings))
    drawn = starts.conditions(fine, [(simulations.seed(settings, split), 0) for split in SPLITS])
    observed = simulations.simulation(settings, "train")
    config = config.replacing({"data.condition_axes": replace(observed, spin_up=0).observed_conditions(drawn).axes})
    with equations.trying(settings := provisional(config)):
        probes.require_rate_shape(equations.physics(settings), "pde")
    with equations.trying(settings, fine=True):
        probes.require_rate_shape(fine, "data.fine")
    dt = (
        starts.snapshot_interval(fine, simulations.first_trajectories(settings))
        if data.dt == AUTO
        else settings.data.dt
    )
    firsts = [(simulations.seed(settings, split), 0) for split in SPLITS]
    for halvings in range(MOST_HALVINGS + 1):
        if not (name := starts.unresolved_series(fine, firsts, dt / 2**halvings)):
            dt /= 2**halvings
            break
        if data.dt != AUTO:
            notes.append(
                f"Warning: the condition {name} varies faster than snapshots {dt:g} apart can show, so the data is "
                "made with a smoother one. Shorten data.dt to follow it."
            )
            break
    else:
        raise SetupError(f"The condition {name} is not smooth in time, so it gives no time scale. Set data.dt.")
    config = config.replacing({"data.dt": dt})
    return located(with_method(config.replacing({"data.digest": None}), "data.solver", fine), fine.grid)


def _require_drawn(config: Config) -> None:
    if isinstance(names := config.data.conditions or {}, tuple):
        raise SetupError(
            f"Generated data needs to know how to draw each condition: data.conditions.{names[0]}=[LOW,HIGH]."
        )
    for split in SPLITS:
        if bare := [name for name, x in config.data.drawn_in(split).items() if isinstance(x, Call) and not x.target]:
            raise SetupError(f"The condition {bare[0]} of the {split} data needs a _target_, which no split inherits.")
        if unknown := config.data.drawn_in(split).keys() - names.keys():
            raise SetupError(f"data.{split}.conditions has {min(unknown)}, which is not among data.conditions.")


def from_trials(config: Config, notes: list[str], accelerator: Accelerator | None) -> Config:
    """The fine grid and time step, which trial runs decide, and then the digest of the data."""
    settings, data = provisional(config), config.data
    tolerance = data.tolerance if data.fine.cells == AUTO else None
    shape, step, found = equations.grid(settings, fine=True).shape, data.solver.step, ""
    with (accelerator or datasets.accelerator_for(settings, data=True)).active(label="data"):
        if tolerance:
            pilot, error = _trials(config).refined(shape, simulations.observation(settings), tolerance)
            shape, step = pilot.equation.grid.shape, pilot.step if step == AUTO else step
            found = f"; it differs by {error:.2%} from a grid twice as fine"
        elif step == AUTO:
            step = _trials(config).step(shape)
    if settings.data.fine.is_own or AUTO in (data.fine.cells, data.solver.step):
        solver = describe_solver("Fine model", data.solver.method, step)
        cells = f" on {one_or_all(shape)} cells" * bool(shape)
        notes.append(f"{solver}{cells}, with snapshots {data.dt} apart{found}")
    config = config.replacing({"data.fine.cells": one_or_all(shape), "data.solver.step": step})
    config = located(config, equations.grid(provisional(config), fine=True))
    return config.replacing({"data.digest": data_digest(provisional(config))})


def _trials(config: Config) -> reference.Trials:
    settings = provisional(config)
    data, fine, starts = settings.data, equations.equation(settings, fine=True), simulations.starts(settings)

    def equation_on(shape: Sequence[int]) -> Equation:
        return equations.equation(settings.replacing({"data.fine.cells": one_or_all(shape)}), fine=True)

    splits = {simulations.seed(settings, split): getattr(data, split) for split in SPLITS}
    everyone = [(seed, index) for seed, split in splits.items() for index in range(split.trajectories)]
    snapshots = data.spin_up + max(split.snapshots for split in splits.values())
    first = starts.states(fine, simulations.first_trajectories(settings))
    with equations.trying(settings):
        fewest = reference.fewest_steps(equation_on(equations.grid(settings).shape), first, data.dt, snapshots)
    scheme = SCHEMES[str(config.data.solver.method)]() if config.data.solver.step == AUTO else suitable_scheme(fine)
    return reference.Trials(equation_on, starts, starts.hardest(fine, everyone), scheme, data.dt, snapshots, fewest)
