"""For how long the reference of the Kolmogorov experiments agrees with one on twice the cells along each axis.

python -m benchmarks.flow_resolution [KEY=VALUE ...]
"""

import sys
from dataclasses import replace

import torch

from closure.app.build import simulations
from closure.app.config.arguments import parse
from closure.app.config.composition import Composer
from closure.app.config.schema import Resolved
from closure.app.resolve import outline, with_data
from closure.app.resolve.fingerprint import stamped
from closure.app.resolve.pending import provisional
from closure.data.filters import resampled
from closure.evaluation.correlation import cosines
from closure.rollout import rollout

TRAJECTORIES, TIMES = 2, 8


def settings_of(*overrides: str) -> Resolved:
    return stamped(provisional(with_data(outline(Composer()(parse(list(overrides))).config, []), [])))


@torch.no_grad()
def main() -> None:
    """Both start from the fine state at the first snapshot of a test trajectory. They are compared when filtered."""
    settings = settings_of("+experiment=kolmogorov", *sys.argv[1:])
    doubled = {
        "data.fine.cells": [2 * n for n in settings.data.fine.cells],
        "data.solver.step": settings.data.solver.step / 2,
    }
    usual, finer = (simulations.simulation(x, "test") for x in (settings, settings.replacing(doubled)))
    start = (
        replace(usual, observe=lambda u: u).run(simulations.seed(settings, "test"), TRAJECTORIES, 1, False).snapshots
    )
    states = [start, resampled(start, finer.model.equation.grid.shape)]
    for time in range(1, TIMES + 1):
        states = [
            rollout(x.model, u, round(1 / settings.data.dt))[:, -1:]
            for x, u in zip((usual, finer), states, strict=True)
        ]
        found = cosines(*(usual.observe(u[:, 0])[:, None].double() for u in states))
        print(f"time {time}: correlation", *(f"{value:.5f}" for value in found.flatten()), flush=True)


if __name__ == "__main__":
    main()
