"""How much each dataset changes when its time step is halved, in float64.

python -m benchmarks.convergence
"""

from dataclasses import replace

import torch

import closure
from closure.app.build import simulations
from closure.app.config.arguments import parse
from closure.app.config.composition import Composer
from closure.app.config.schema import Resolved
from closure.app.resolve import resolve
from closure.rollout import rollout

TRAJECTORIES = 8
# The experiment that uses each dataset, and the numbers of snapshots after which the two runs are compared.
SPANS = {
    "ks_dto": (1, 30, 168),
    "burgers_closure": (1, 32),
    "l96_memoryless": (1, 40, 320),
    "kdv_energy": (1, 200, 1000),
    "burgers_energy": (1, 250),
}


def relative_changes(settings: Resolved, spans: tuple[int, ...]) -> list[float]:
    """Both runs start from the fine state at the first stored snapshot, and are compared on the coarse grid."""
    finer = settings.replacing({"data.solver.step": settings.data.solver.step / 2, "data.dtype": "float64"})
    usual = simulations.simulation(settings, "train")
    start = replace(usual, observe=lambda u: u).run([0], TRAJECTORIES, 1, derivatives=False)
    conditions, steps = usual.draw_conditions([0], range(TRAJECTORIES), max(spans) + 1), max(spans)
    runs = [
        rollout(each.model, start.snapshots.to(each.dtype), steps, start.start_times, conditions=conditions)
        for each in (usual, simulations.simulation(finer, "train"))
    ]
    pairs = ([usual.observe(run[:, span - 1])[:, 0] for run in runs] for span in spans)
    return [float((found - exact).norm() / exact.norm()) for found, exact in pairs]


def main() -> None:
    with closure.Accelerator(True).active():
        for experiment, spans in SPANS.items():
            with torch.no_grad():
                changes = relative_changes(resolve(Composer()(parse([f"+experiment={experiment}"])).config, []), spans)
            print(experiment, *(f"{span}: {change:.1e}" for span, change in zip(spans, changes, strict=True)), sep="  ")


if __name__ == "__main__":
    main()
