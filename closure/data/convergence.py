"""Trial runs of a fine simulation, which find a time step and measure the error of its grid."""

import math
from collections.abc import Callable, Iterator

import torch

from closure.conditions import NONE, Conditions
from closure.equations import Equation
from closure.models import ContinuousModel
from closure.rollout import rollout
from closure.solvers import FixedSolver, Scheme
from closure.solvers.automatic import longest_step
from closure.tensors import Snapshots, State, per_sample
from closure.units import deviation, root_mean_square

# Snapshots between checks. Shocks and solitons mostly form early.
SHORT_STRETCH, LONG_STRETCH = 12, 48
# Runs start again from one state when chaos has multiplied small differences by this much.
LARGEST_GROWTH = 10.0
PERTURBATION = 1e-6
# The error in a field that has decayed further than this counts against its earlier size.
DECAYED = 1e-2


def stretches(snapshots: int) -> Iterator[int]:
    done = 0
    while done < snapshots:
        yield (length := min(SHORT_STRETCH if done < LONG_STRETCH else LONG_STRETCH, snapshots - done))
        done += length


class Pilot:
    """Advances states, and shortens its `step` until the time error is within `tolerance` at all that it has met.

    A snapshot interval gets at least the `fewest` steps.
    """

    def __init__(
        self,
        equation: Equation,
        scheme: Scheme,
        dt: float,
        tolerance: float,
        fewest: int = 1,
        conditions: Conditions = NONE,
    ) -> None:
        self.equation, self.scheme, self.dt, self.tolerance, self.fewest = equation, scheme, dt, tolerance, fewest
        self.step, self.time, self.conditions = math.inf, 0.0, conditions

    def _shorten(self, step: float) -> None:
        if step < self.step:
            self.step, self._model = step, ContinuousModel(self.equation, FixedSolver(self.scheme, step), self.dt)

    def _conditions_of(self, u: State) -> Conditions:
        """`u` may hold each trajectory several times."""
        return self.conditions and self.conditions.repeat(len(u) // len(self.conditions.origins))

    def _check(self, u: State) -> None:
        time = u.new_full([len(u)], self.time)
        with self._conditions_of(u).at(time, u, self.dt):
            step = longest_step(
                self.scheme, self.equation, self.dt, per_sample(time, u), u, self.tolerance, self.fewest
            )
        self._shorten(step)

    @torch.no_grad()
    def advance(self, u: State, snapshots: int) -> Snapshots:
        """Raises `NoStableStep` if no affordable step will do."""
        if self.step == math.inf:
            self._check(u)
        for _ in range(3):
            time = u.new_full([len(u)], self.time)
            run = rollout(self._model, u[:, None], snapshots, time, conditions=self._conditions_of(u))
            if run.isfinite().all():
                break
            self._shorten(self.step / 2)
        self.time += snapshots * self.dt
        self._check(run[:, -1])
        return run


def space_errors(
    pilot: Pilot,
    finer: Pilot,
    start: State,
    restrict: Callable[[State], State],
    observe: Callable[[State], State],
    snapshots: int,
) -> Iterator[float]:
    """For each stretch of time, how far what is observed of `pilot` lies from the `finer` run that begins at `start`.

    `restrict` maps the finer grid to the pilot's. An error is that of the worst field, over its deviation. It is
    divided by the growth of a small perturbation, since no grid can stop chaos from amplifying errors.
    """

    def seen(run: Snapshots) -> Snapshots:
        return observe(run.flatten(0, 1)).unflatten(0, run.shape[:2])

    fine, largest, growth = start, torch.zeros(()), math.inf
    for length in stretches(snapshots):
        if growth > LARGEST_GROWTH:
            u = restrict(fine)
            other = u.roll((1, u.shape[-1] // 3), (0, -1))  # as smooth as u, and in its units
            both = torch.cat([u, u + PERTURBATION * (other - u)])
            first_distance = observe(both[len(u) :] - u)
        first = observe(restrict(fine))[:, None]
        run, finer_run = pilot.advance(both, length), finer.advance(fine, length)
        both, fine = run[:, -1], finer_run[:, -1]
        (found, perturbed), expected = seen(run).chunk(2), seen(torch.stack([*map(restrict, finer_run.unbind(1))], 1))
        spread = deviation(torch.cat([first, expected], 1), 2)
        largest = largest.maximum(spread)
        size = spread.maximum(DECAYED * largest)
        distance = (root_mean_square(perturbed - found, 2) / size).norm()
        growth = float((distance / (root_mean_square(first_distance) / size).norm()).nan_to_num(1, 1).clamp(min=1))
        yield float((root_mean_square(found - expected, 2) / size).max()) / growth
