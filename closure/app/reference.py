"""The snapshot interval, grid and time step of a fine simulation, for those of its settings that are `auto`."""

import logging
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from closure.acceleration import Accelerator
from closure.app import build, checks, datasets
from closure.app.calibration import rounded, settle_method
from closure.app.settings import AUTO, SPLITS, Settings, one_or_all
from closure.data.convergence import Pilot, space_errors, stretches
from closure.data.initial_conditions import draw_state
from closure.data.observation import Observation
from closure.equations import Equation
from closure.errors import SetupError, require_count, require_positive
from closure.solvers.automatic import NoStableStep, steps_for_forcing, suitable_scheme
from closure.tensors import per_sample
from closure.units import by_field, root_mean_square

logger = logging.getLogger(__name__)
# The time error that the data may have, as a share of the change between two snapshots.
FINE_TOLERANCE = 1e-4
CHANGE_PER_SNAPSHOT = 0.1
PILOT_TRAJECTORIES, STATES_AT_ONCE = 4, 64
Trajectory = tuple[str, int]  # its split and its number
FIRST = [("train", index) for index in range(PILOT_TRAJECTORIES)]
MOST_CELLS = 2**14  # of a grid that is reached by refining


def initial_states(settings: Settings, equation: Equation, trajectories: Sequence[Trajectory] = FIRST) -> Tensor:
    require_count("data.seed", settings["data"]["seed"], 0)
    start = build.initial_condition(settings)
    draws = [draw_state(start, equation, datasets.seed(settings, split), index) for split, index in trajectories]
    states = torch.from_numpy(np.stack(draws)).double()
    if states.shape[1:] != (expected := (equation.channels, *equation.grid.shape)):
        raise SetupError(f"data.initial_condition must give the shape {expected}, not {tuple(states.shape[1:])}.")
    return states


@torch.no_grad()
def settle_simulation(settings: Settings, refine: bool, accelerator: Accelerator) -> str:
    """With `refine`, the fine grid is doubled until it has converged. Returns what was found of its error."""
    data, spec = settings["data"], settings["data"]["solver"]
    equation = build.equation(data["fine"], "data.fine")
    u = initial_states(settings, equation)
    settle_method(spec, equation)
    if data["dt"] == AUTO:
        data["dt"] = _snapshot_interval(equation, u)
    require_positive("data.dt", data["dt"])
    if spec["step"] == AUTO and (spec["adaptive"] or spec["method"] not in build.SCHEMES):
        spec["step"] = None
    if not refine and spec["step"] != AUTO:
        return ""
    require_count("data.spin_up", data["spin_up"], 0)
    snapshots, found = data["spin_up"] + max(data[split]["snapshots"] for split in SPLITS), ""
    hardest, fewest = _hardest(settings, equation), _steps_for_forcing(settings, u, snapshots)
    with datasets.generating(accelerator):
        if refine:
            pilot, error = _refine(settings, snapshots, hardest, fewest)
            found = f"; it differs by {error:.2%} from a grid twice as fine"
        else:
            pilot, u = _pilot(settings, equation, fewest), initial_states(settings, equation, hardest)
            try:
                for length in stretches(snapshots):
                    u = pilot.advance(u, length)[:, -1]
            except NoStableStep as reason:
                raise _unstable(pilot, reason) from None
    spec["step"] = pilot.step if spec["step"] == AUTO else spec["step"]
    return found


def _snapshot_interval(equation: Equation, u: Tensor) -> float:
    rates, spreads = root_mean_square(equation(per_sample(u.new_zeros(len(u)), u), u)), by_field(u).std(1)
    # A field that starts uniform has no size of its own yet.
    speed = (rates / (spreads if spreads.all() else u.std())).square().mean().sqrt()
    if not 0 < speed < math.inf:
        raise SetupError("The initial states give no time scale. Set data.dt, the time between snapshots.")
    return rounded(CHANGE_PER_SNAPSHOT / speed, 1)


def _hardest(settings: Settings, equation: Equation) -> list[Trajectory]:
    """Of all splits, those whose starts are the largest and those whose starts change the fastest."""
    everyone = [(split, index) for split in SPLITS for index in range(settings["data"][split]["trajectories"])]
    measures = []
    for first in range(0, len(everyone), STATES_AT_ONCE):
        u = initial_states(settings, equation, everyone[first : first + STATES_AT_ONCE])
        rates = equation.explicit(per_sample(u.new_zeros(len(u)), u), u)
        measures.append(torch.stack([x.flatten(2).abs().amax(2) for x in (u, rates)]))
    sizes = torch.cat(measures, 1)
    ranks = (
        (sizes / sizes.mean(1, keepdim=True)).nan_to_num().sum(2).float().argsort(dim=1, descending=True, stable=True)
    )
    return [everyone[index] for index in dict.fromkeys(ranks.T.flatten().tolist())][:PILOT_TRAJECTORIES]


def _steps_for_forcing(settings: Settings, u: Tensor, snapshots: int) -> int:
    """Time enters alike on any grid, so the fine equation is tried on the coarse one."""
    data = settings["data"]
    equation = build.equation(data["fine"] | {"cells": settings["pde"]["cells"]}, "data.fine")
    state = Observation(equation.channels, equation.grid.shape, inflow=build.has_inflow(data["fine"]))(u[:1])
    return steps_for_forcing(equation, data["dt"], data["dt"] * torch.arange(snapshots, dtype=u.dtype), state)


def _pilot(settings: Settings, equation: Equation, fewest: int) -> Pilot:
    spec = settings["data"]["solver"]
    scheme = build.SCHEMES[spec["method"]]() if spec["step"] == AUTO else suitable_scheme(equation)
    return Pilot(equation, scheme, settings["data"]["dt"], FINE_TOLERANCE, fewest)


def _unstable(pilot: Pilot, reason: NoStableStep) -> SetupError:
    return SetupError(
        f"In the fine simulation on {one_or_all(pilot.equation.grid.shape)} cells, by t = {pilot.time:g}: {reason} "
        "Or set data.dt, or data.fine.cells and data.solver.step."
    )


def _refine(settings: Settings, snapshots: int, hardest: list[Trajectory], fewest: int) -> tuple[Pilot, float]:
    fine, tolerance = settings["data"]["fine"], settings["data"]["tolerance"]
    require_positive("data.tolerance", tolerance)
    while True:
        checks.require_room_for_data(settings)
        equation = build.equation(fine, "data.fine")
        doubled = one_or_all([2 * cells for cells in equation.grid.shape])
        finer_equation = build.equation(fine | {"cells": doubled}, "data.fine")
        pilot, finer = _pilot(settings, equation, fewest), _pilot(settings, finer_equation, fewest)
        restrict = Observation(equation.channels, equation.grid.shape, inflow=build.has_inflow(fine, "data.fine"))
        start, worst = initial_states(settings, finer_equation, hardest), 0.0
        try:
            for error in space_errors(pilot, finer, start, restrict, datasets.observation(settings), snapshots):
                if not (worst := max(worst, error)) <= tolerance:
                    break
            else:
                return pilot, worst
            problem = f"differs by {worst:.1%} from one on {doubled}"
        except NoStableStep as reason:
            raise _unstable(pilot, reason) from None
        if math.prod(finer_equation.grid.shape) > MOST_CELLS:
            raise SetupError(
                f"The fine simulation does not converge: on {fine['cells']} cells it still {problem}. Check that the "
                "equation damps its shortest waves. To accept a grid as it is, set data.fine.cells or data.tolerance."
            )
        logger.info("The fine simulation on %s cells %s, so the grid is refined.", fine["cells"], problem)
        fine["cells"] = doubled
