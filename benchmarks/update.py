"""Times one training update: ours, plain PyTorch and JAX, after checking that they agree.

python -m benchmarks.update [GROUP or CASE ...]
"""

import argparse
import statistics
import time
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from benchmarks import jax_peer, torch_side
from benchmarks.cases import ADJOINT_STEPS_PER_SNAPSHOT, GROUPS, Case
from benchmarks.timing import Timing, hardware, interleaved, peak_flops
from closure.resources import keep_freed_memory

# The accelerator repeats its check at doubling counts, so the first updates are not those of a real training.
WARM_UP_UPDATES = 64
NETWORK_CALLS_PER_STEP = {
    "etdrk4": 4,
    "anode": 4,
    "tsit5": 6,
    "tsit5_adaptive": 6,
    "adjoint": 7 * ADJOINT_STEPS_PER_SNAPSHOT,
}


def network_flops(case: Case) -> float:
    """The convolutions alone, forwards and twice backwards; for adaptive steps, one step per snapshot."""
    steps = case.steps + (case.warmup - 1 if case.method == "anode" else 0)
    weights = (case.width * case.cells) ** len(case.shape) * sum(
        before * after for before, after in pairwise(case.channels)
    )
    return 6 * weights * case.batch * steps * NETWORK_CALLS_PER_STEP.get(case.method, 1)


def require_agreement(case: Case, forms: dict[str, Any]) -> None:
    # Chaos amplifies rounding over a long rollout, and adaptive solvers each choose their own steps.
    rounding = (1e-9 if case.dtype == "float64" else 2e-3) * max(1, case.steps / 30)
    tolerance = 5e-2 if case.method == "tsit5_adaptive" else rounding
    (_, (loss, gradient)), *others = ((name, form.loss_and_gradient()) for name, form in forms.items())
    for name, (other_loss, other_gradient) in others:
        errors = (abs(other_loss / loss - 1), np.linalg.norm(other_gradient - gradient) / np.linalg.norm(gradient))
        if not all(error < tolerance for error in errors):
            raise SystemExit(
                f"{case.name}: {name} differs from ours by {errors[0]:.1e} in loss, {errors[1]:.1e} in gradient."
            )


def measure(case: Case, rounds: int, device: str) -> tuple[float, dict[str, Timing]]:
    """The seconds until our first update ends, and the fastest form of each of ours, JAX and plain PyTorch."""
    started = time.perf_counter()
    torch_side.TorchForm(case, True, device=device).update()
    ready, ours = time.perf_counter() - started, torch_side.TorchForm(case, True, device=device)
    forms: dict[str, Any] = {"ours": ours, "plain": torch_side.TorchForm(case, False, device=device)}
    if case.method == "tsit5_adaptive":
        forms["plain, torchdiffeq"] = torch_side.TorchForm(case, False, torch_side.BatchedDopri5(), device)
    peers = jax_peer.forms(case, torch_side.weights(case), torch_side.snapshots(case), torch.device(device).type)
    forms |= {f"jax, {name}": form for name, form in peers.items()}
    require_agreement(case, forms)
    for _ in range(WARM_UP_UPDATES if device == "cpu" else 0):
        ours.update()
    timings = interleaved({name: form.update for name, form in forms.items()}, rounds)
    return ready, {side: min(t for x, t in timings.items() if x.startswith(side)) for side in ("ours", "jax", "plain")}


def table(cases: Sequence[Case], rounds: int, device: str) -> Iterator[str]:
    yield "| Case | Ours, ms | JAX, ms | Plain PyTorch, ms | Times JAX | Times plain | Share of peak | Ready, s |"
    yield "|---|--:|--:|--:|--:|--:|--:|--:|"
    ratios = []
    for case in cases:
        ready, timings = measure(case, rounds, device)
        ours, jax, plain = timings.values()
        ratios.append((jax.median / ours.median, plain.median / ours.median))
        is_counted = case.network == "convolutional" and device == "cpu"
        share = (
            f"{network_flops(case) / ours.median / peak_flops(getattr(torch, case.dtype)):.0%}" if is_counted else ""
        )
        cells = (f"`{case.name}`", ours, jax, plain, *(f"{x:.1f}" for x in ratios[-1]), share, f"{ready:.1f}")
        yield f"| {' | '.join(map(str, cells))} |"
    to_jax, to_plain = map(statistics.geometric_mean, zip(*ratios, strict=True))
    yield f"\nGeometric mean of {len(ratios)} cases: {to_jax:.1f} times JAX, {to_plain:.1f} times plain.\n"


def main() -> None:
    by_name = {case.name: case for group in GROUPS.values() for case in group}
    epilog = f"groups: {' '.join(GROUPS)}; cases: {' '.join(by_name)}"
    parser = argparse.ArgumentParser(description=__doc__, epilog=epilog)
    parser.add_argument("names", nargs="*", default=list(GROUPS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--device", default="cpu", help="cpu or cuda, for all sides")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*by_name, *GROUPS}:
        parser.error(f"no such group or case: {', '.join(unknown)}")
    keep_freed_memory()  # as every command does; it helps all three sides
    gpu = f"{torch.cuda.get_device_name(arguments.device)}, " if arguments.device != "cpu" else ""
    print(f"{gpu}{hardware()}, JAX {version('jax')}; CPU peak {peak_flops(torch.float32) / 1e9:.0f} GFLOP/s\n")
    singles = [by_name[name] for name in arguments.names if name in by_name]
    for cases in filter(None, [*(GROUPS.get(name) for name in arguments.names), singles]):
        for line in table(cases, arguments.rounds, arguments.device):
            print(line, flush=True)


if __name__ == "__main__":
    main()
