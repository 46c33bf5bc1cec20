"""Errors and orders between walls, for an exact front of Burgers' equation: python -m benchmarks.wall_orders"""

import math
from functools import partial
from itertools import pairwise, product

import torch

import closure
from closure.conditions import Conditions
from closure.rollout import rollout

VISCOSITY, ORIGIN, LENGTH, DURATION, INTERVALS = 0.25, -0.4, 1.5, 0.4, 16
KINDS = list(product(["dirichlet", "neumann"], repeat=2))


def front(x, t=0.0, speed=0.0):
    """The solution, and its slope."""
    phase = torch.as_tensor((x - speed * t - 0.1) / (2 * VISCOSITY), dtype=torch.float64)
    return speed - phase.tanh(), -1 / (2 * VISCOSITY * phase.cosh() ** 2)


def moving_front(kinds, cells, steps=1, scheme=None, speed=1.0, differences="finite_difference"):
    """The last state after `steps` in each interval, and the exact one. Viscosity and wall values are conditions."""
    dt = DURATION / INTERVALS
    times, grid = (
        dt * torch.arange(INTERVALS + 1).double(),
        closure.WalledGrid(cells, LENGTH, ORIGIN, kinds, ["a", "b"]),
    )
    ends = zip("ab", (ORIGIN, ORIGIN + LENGTH), kinds, strict=True)
    arrays = {name: front(x, times, speed)[kind == "neumann"].view(1, -1, 1, 1) for name, x, kind in ends}
    given = Conditions(arrays | {"nu": times.new_full([1, 1, 1, 1], VISCOSITY)}, times[:1], dt)
    burgers = partial(closure.CustomEquation, linear=[0, 0, "nu"], convection=1, scheme=differences)
    solver = closure.FixedSolver(scheme or closure.ETDRK(4), dt / steps)
    model = closure.ContinuousModel(closure.Walled(burgers, grid), solver, dt)
    start, exact = (front(grid.centres(), t, speed)[0] for t in (0.0, DURATION))
    return rollout(model, start.view(1, 1, 1, -1), INTERVALS, times[:1], conditions=given)[0, -1, 0], exact


def orders(errors):
    return [math.log2(coarse / fine) for coarse, fine in pairwise(errors)]


def report(label, errors):
    print(f"{label:<48}", *(f"{error:.1e}" for error in errors), " orders", *(f"{x:.2f}" for x in orders(errors)))


if __name__ == "__main__":
    print("Largest error on 32, 64 and 128 cells")
    for differences, speed, kinds in product(["finite_difference", "spectral"], [0.0, 1.0], KINDS):
        runs = (moving_front(kinds, cells, 2, speed=speed, differences=differences) for cells in (32, 64, 128))
        report(f"{differences}, speed {speed:g}, {' '.join(kinds)}", [(u - exact).abs().max() for u, exact in runs])
    print("RMS error in time on 64 cells, with 16, 32 and 64 steps")
    for kinds in KINDS[0], KINDS[-1]:
        finest, _ = moving_front(kinds, 64, 32, closure.ETDRK(4, krogstad=True))
        for scheme in closure.ETDRK(4), closure.ETDRK(4, krogstad=True), closure.KenCarp47():
            errors = [
                (moving_front(kinds, 64, steps, scheme)[0] - finest).square().mean().sqrt() for steps in (1, 2, 4)
            ]
            report(f"{scheme.name}, {' '.join(kinds)}", errors)
