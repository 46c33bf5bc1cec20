"""Times Kolmogorov flow: ours, Exponax, our own JAX solver and plain PyTorch, after checking that they agree.

python -m benchmarks.simulation [CELLS ...]
"""

import argparse
import math
import statistics
from collections.abc import Callable
from functools import partial
from importlib.metadata import version

import numpy as np
import torch

import closure
from benchmarks import jax_peer
from benchmarks.cases import FLOW
from benchmarks.timing import Timing, hardware, interleaved
from closure.data.filters import resampled
from closure.resources import keep_freed_memory
from closure.rollout import rollout

STEPS_PER_SNAPSHOT, SNAPSHOTS = 12, 2
WARM_UP_CALLS = 17  # by then the accelerator's checks are rare


def _ours(equation: closure.Equation, step: float, start: np.ndarray, accelerate: bool) -> Callable[[], np.ndarray]:
    model = closure.ContinuousModel(equation, closure.FixedSolver(closure.ETDRK(4), step), step * STEPS_PER_SNAPSHOT)
    accelerator, past = closure.Accelerator(accelerate), torch.from_numpy(start)[:, None, None]

    def run() -> np.ndarray:
        with accelerator.active(), torch.no_grad():
            return rollout(model, past, SNAPSHOTS)[:, -1, 0].numpy()

    return run


def measure(cells: int, batch: int, rounds: int) -> dict[str, Timing]:
    """For one step of one trajectory."""
    # The start is smooth, since Exponax keeps one mode fewer. Its first point is at 0, which matters to the forcing.
    step, generator, coarse = 0.2 / cells, np.random.default_rng(0), closure.Grid((24, 24), 2 * math.pi)
    flows = [closure.RandomFlow()(closure.NavierStokes(coarse), generator) for _ in range(batch)]
    start = resampled(torch.from_numpy(np.concatenate(flows)), (cells, cells)).float().contiguous().numpy()
    centred, from_zero = (
        closure.NavierStokes(closure.Grid((cells, cells), 2 * math.pi, origin), **FLOW)
        for origin in (0.0, -math.pi / cells)
    )
    forms = {"ours": _ours(centred, step, start, True), "plain": _ours(centred, step, start, False)}
    shifted, plain = _ours(from_zero, step, start, False)(), forms["plain"]()
    forms |= jax_peer.simulations(start, step, STEPS_PER_SNAPSHOT, SNAPSHOTS)
    for name, form in forms.items():
        expected = shifted if name.startswith("exponax") else plain
        if (error := np.linalg.norm(form() - expected) / np.linalg.norm(expected - start)) > 1e-3:
            raise SystemExit(f"On {cells} cells, {name} differs from plain PyTorch by {error:.1e} of the change.")
    for _ in range(WARM_UP_CALLS):
        forms["ours"]()
    timings, count = interleaved(forms, rounds), batch * STEPS_PER_SNAPSHOT * SNAPSHOTS
    fastest = {
        x: min(t for name, t in timings.items() if name.startswith(x)) for x in ("ours", "exponax", "jax", "plain")
    }
    return {name: Timing(timing.median / count, timing.spread / count) for name, timing in fastest.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", nargs="*", type=int, default=[128, 256, 512])
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    keep_freed_memory()  # as every command does; it helps all sides
    print(f"{hardware()}, JAX {version('jax')}, Exponax {version('exponax')}; batch {arguments.batch}\n")
    print("| Cells | Ours, ms | Exponax, ms | Own JAX, ms | Plain, ms | Times Exponax | Times own JAX | Times plain |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    time_it, ratios = partial(measure, batch=arguments.batch, rounds=arguments.rounds), []
    for cells in arguments.cells:
        ours, *others = time_it(cells).values()
        ratios.append([other.median / ours.median for other in others])
        print(
            f"| {cells}² | {' | '.join([*map(str, (ours, *others)), *(f'{x:.1f}' for x in ratios[-1])])} |", flush=True
        )
    print("\nGeometric means:", ", ".join(f"{statistics.geometric_mean(x):.1f}" for x in zip(*ratios, strict=True)))


if __name__ == "__main__":
    main()
