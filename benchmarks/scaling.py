"""Time and memory when one size of the main job grows tenfold. Each case runs in a process of its own.

python -m benchmarks.scaling
"""

import multiprocessing
import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import torch

import closure
from benchmarks import torch_side
from benchmarks.cases import THESIS_CASES, Case
from benchmarks.timing import Timing, hardware, interleaved

USUAL = next(case for case in THESIS_CASES if case.name == "ks_unroll_30")
FORECASTS = replace(USUAL, batch=128, steps=336)
# Each row: its name, its case, whether it is an evaluation, and its work relative to the usual size.
ROWS = [
    ("Update: 128 cells, batch 32, 30 steps", USUAL, False, 1),
    ("… 1,280 cells", replace(USUAL, cells=1280), False, 10),
    ("… batch 320", replace(USUAL, batch=320), False, 10),
    ("… 120 steps", replace(USUAL, steps=120), False, 4),
    ("… 300 steps", replace(USUAL, steps=300), False, 10),
    ("Evaluation: 128 trajectories", FORECASTS, True, 1),
    ("… 1,280 trajectories", replace(FORECASTS, batch=1280), True, 10),
]


def _evaluation(case: Case) -> Callable[[], object]:
    first = torch.from_numpy(torch_side.snapshots(replace(case, steps=0)))
    data = closure.Trajectories(first.repeat(1, case.steps + 1, 1, 1), case.dt, torch.zeros(case.batch))
    model, accelerator = torch_side.build_model(case), closure.Accelerator(True)

    def evaluate() -> None:
        with accelerator.active():
            closure.Evaluation(case.steps, lyapunov_time=12)(model, data)

    return evaluate


def measure(case: Case, is_evaluation: bool) -> tuple[Timing, float]:
    """The time of one call, and the peak memory of the process in bytes."""
    action = _evaluation(case) if is_evaluation else torch_side.TorchForm(case, True).update
    action()
    timing = interleaved({"": action}, 5)[""]
    return timing, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    print(f"{hardware()}\n\n| Size | Work | Time, ms | Time ratio | Peak memory, GB |\n|---|--:|--:|--:|--:|")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, case, is_evaluation, work in ROWS:
            timing, memory = pool.submit(measure, case, is_evaluation).result()
            if work == 1:
                usual = timing.median
            print(f"| {name} | {work} | {timing} | {timing.median / usual:.1f} | {memory / 1e9:.2f} |", flush=True)


if __name__ == "__main__":
    main()
