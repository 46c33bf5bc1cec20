"""The snapshot interval, grid and time step of a fine simulation."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from closure.calibration.coarse import rounded
from closure.conditions import Conditions
from closure.data.convergence import Pilot, space_errors, stretches
from closure.data.initial_conditions import InitialCondition, draw_state
from closure.data.observation import Observation
from closure.data.samplers import Sampler, draw_conditions
from closure.equations import Equation
from closure.errors import SetupError
from closure.grid import one_or_all
from closure.solvers import Scheme
from closure.solvers.automatic import NoStableStep, steps_for_forcing
from closure.tensors import flat_space, per_sample
from closure.units import by_field, root_mean_square
from closure.walls.misfit import unmet_wall

logger = logging.getLogger(__name__)
# The time error that the data may have, as a share of the change between two snapshots.
FINE_TOLERANCE = 1e-4
CHANGE_PER_SNAPSHOT = 0.1
PILOT_TRAJECTORIES, STATES_AT_ONCE = 4, 64
SERIES_DENSITY, SERIES_SNAPSHOTS, SERIES_TOLERANCE = 7, 24, 0.005
MOST_CELLS = {1: 2**14, 2: 2**18, 3: 2**21}  # of a grid that is reached by refining, by its number of axes
Trajectory = tuple[tuple[int, int], int]  # the seed of its split, and its number


@dataclass(frozen=True)
class Starts:
    """Draws initial states and conditions. `samplers` has those of each split, by its seed."""

    initial_condition: InitialCondition
    samplers: Mapping[tuple[int, int], Mapping[str, Sampler]]

    def states(self, equation: Equation, trajectories: Sequence[Trajectory]) -> Tensor:
        draws = [draw_state(self.initial_condition, equation, *x, self.conditions(equation, [x])) for x in trajectories]
        states = torch.from_numpy(np.stack(draws)).double()
        if states.shape[1:] != (expected := (equation.channels, *equation.grid.shape)):
            raise SetupError(f"data.initial_condition must give the shape {expected}, not {tuple(states.shape[1:])}.")
        return states

    def conditions(
        self, equation: Equation, trajectories: Sequence[Trajectory], dt: float = 1.0, snapshots: int = 2
    ) -> Conditions:
        start = self.initial_condition
        each = [draw_conditions(self.samplers[x[0]], start, equation, [x], dt, snapshots) for x in trajectories]
        for one, name in [(x, name) for x in each for name in sorted({*x, *each[0]})]:
            if (own := one.axes.get(name)) != (first := each[0].axes.get(name)):
                raise SetupError(
                    f"The condition {name} varies along {first} in one split, and along {own} in another. Give each "
                    "a function with the same axes, which may be constant along them."
                )
        return Conditions.joined(each)

    @torch.no_grad()
    def _rates(
        self, term: Callable[..., Tensor], equation: Equation, trajectories: Sequence[Trajectory]
    ) -> tuple[Tensor, Tensor, Conditions]:
        u, given = self.states(equation, trajectories), self.conditions(equation, trajectories)
        with given.at(time := u.new_zeros(len(u)), u):
            return u, term(per_sample(time, u), u), given

    def snapshot_interval(self, equation: Equation, trajectories: Sequence[Trajectory]) -> float:
        u, rates, given = self._rates(equation, equation, trajectories)
        if wall := unmet_wall(equation.grid, u, u.new_zeros(len(u)), given):
            raise SetupError(
                f"The initial states do not have {wall}, so they give no time scale. Set data.dt, the time between "
                "snapshots, or check pde.wall_values."
            )
        spreads = by_field(u).std(1)
        # A field that starts uniform has no size of its own yet.
        speed = (root_mean_square(rates) / (spreads if spreads.all() else u.std())).square().mean().sqrt()
        if not 0 < speed < math.inf:
            raise SetupError("The initial states give no time scale. Set data.dt, the time between snapshots.")
        return rounded(CHANGE_PER_SNAPSHOT / speed, 1)

    def unresolved_series(self, equation: Equation, trajectories: Sequence[Trajectory], dt: float) -> str | None:
        """The name of a condition that varies too fast to be interpolated from snapshots `dt` apart."""
        from scipy.interpolate import CubicSpline

        numbers = np.arange(SERIES_DENSITY * SERIES_SNAPSHOTS + 1)
        for name, dense in self.conditions(equation, trajectories, dt / SERIES_DENSITY, len(numbers)).items():
            if dense.shape[1] > 1:
                values = dense.flatten(2)[..., :: 1 + dense[0, 0].numel() // 64].numpy()
                curve = CubicSpline(numbers[::SERIES_DENSITY], values[:, ::SERIES_DENSITY], 1)
                if (
                    np.std(curve(numbers) - values)
                    > SERIES_TOLERANCE * values.std(1).max() + 1e-12 * np.abs(values).max()
                ):
                    return name
        return None

    def hardest(self, equation: Equation, everyone: Sequence[Trajectory]) -> list[Trajectory]:
        """Those whose starts are the largest or change the fastest, and those at each end of a condition's range."""
        measures, scalars = [], []
        for first in range(0, len(everyone), STATES_AT_ONCE):
            u, rates, given = self._rates(equation.explicit, equation, everyone[first : first + STATES_AT_ONCE])
            measures.append(torch.stack([flat_space(x, 2).abs().amax(2) for x in (u, rates)]))
            scalars.append([given[name].flatten() for name, axes in given.axes.items() if not axes])
        sizes = torch.cat(measures, 1)
        shares = (sizes / sizes.mean(1, keepdim=True)).nan_to_num().sum(2).float()
        largest = dict.fromkeys(shares.argsort(dim=1, descending=True, stable=True).T.flatten().tolist())
        extremes = [int(end) for x in map(torch.cat, zip(*scalars, strict=True)) for end in (x.argmin(), x.argmax())]
        return [everyone[index] for index in dict.fromkeys([*list(largest)[:PILOT_TRAJECTORIES], *extremes])]


def _restriction(equation: Equation) -> Observation:
    return Observation(equation.channels, equation.grid.shape)


@torch.no_grad()
def fewest_steps(coarse: Equation, u: Tensor, dt: float, snapshots: int) -> int:
    """For one interval. Time enters alike on any grid, so the fine equation is tried on a `coarse` one."""
    return steps_for_forcing(coarse, dt, dt * torch.arange(snapshots, dtype=u.dtype), _restriction(coarse)(u[:1]))


@dataclass(frozen=True)
class Trials:
    """Runs of some `trajectories` for all `snapshots`, of the equation that `equation_on` gives for a grid's shape."""

    equation_on: Callable[[Sequence[int]], Equation]
    starts: Starts
    trajectories: Sequence[Trajectory]
    scheme: Scheme
    dt: float
    snapshots: int
    fewest_steps: int

    def _pilot(self, shape: Sequence[int]) -> Pilot:
        equation = self.equation_on(shape)
        given = self.starts.conditions(equation, self.trajectories, self.dt, self.snapshots + 2)
        return Pilot(equation, self.scheme, self.dt, FINE_TOLERANCE, self.fewest_steps, given)

    @torch.no_grad()
    def step(self, shape: Sequence[int]) -> float:
        pilot = self._pilot(shape)
        u = self.starts.states(pilot.equation, self.trajectories)
        try:
            for length in stretches(self.snapshots):
                u = pilot.advance(u, length)[:, -1]
        except NoStableStep as reason:
            raise _unstable(pilot, reason) from None
        return pilot.step

    @torch.no_grad()
    def refined(self, shape: Sequence[int], observe: Observation, tolerance: float) -> tuple[Pilot, float]:
        """Doubles the grid until what is observed has converged. Gives the run on that grid, and its error."""
        while True:
            doubled = [2 * cells for cells in shape]
            pilot, finer = self._pilot(shape), self._pilot(doubled)
            start, worst = self.starts.states(finer.equation, self.trajectories), 0.0
            try:
                for error in space_errors(pilot, finer, start, _restriction(pilot.equation), observe, self.snapshots):
                    if not (worst := max(worst, error)) <= tolerance:
                        break
                else:
                    return pilot, worst
            except NoStableStep as reason:
                raise _unstable(pilot, reason) from None
            cells, problem = one_or_all(shape), f"differs by {worst:.1%} from one on {one_or_all(doubled)}"
            if math.prod(doubled) > MOST_CELLS.get(len(shape), 0):
                raise SetupError(
                    f"The fine simulation does not converge: on {cells} cells it still {problem}. Check that the "
                    "equation damps its shortest waves. To accept a grid as it is, set data.fine.cells or "
                    "data.tolerance."
                )
            logger.info("The fine simulation on %s cells %s, so the grid is refined.", cells, problem)
            shape = doubled


def _unstable(pilot: Pilot, reason: NoStableStep) -> SetupError:
    shape = pilot.equation.grid.shape
    place, keys = (f" on {one_or_all(shape)} cells", "data.fine.cells and ") if shape else ("", "")
    return SetupError(
        f"In the fine simulation{place}, by t = {pilot.time:g}: {reason} Or set data.dt, or {keys}data.solver.step."
    )
