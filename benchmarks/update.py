"""Times one training update: ours, plain PyTorch and JAX, after checking that they agree.

python -m benchmarks.update [CASE ...]
"""

import argparse
import statistics
from importlib.metadata import version
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from benchmarks import jax_peer, torch_side
from benchmarks.cases import ADJOINT_STEPS_PER_SNAPSHOT, THESIS_CASES, UNTUNED_CASES, Case
from benchmarks.timing import Timing, hardware, interleaved, peak_flops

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
    weights = case.width * sum(before * after for before, after in pairwise(case.channels))
    return 6 * weights * case.cells * case.batch * steps * NETWORK_CALLS_PER_STEP.get(case.method, 1)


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


def measure(case: Case, rounds: int, device: str) -> dict[str, Timing]:
    """The fastest form of each of ours, plain PyTorch and JAX."""
    forms: dict[str, Any] = {
        "ours": torch_side.TorchForm(case, True, device=device),
        "plain": torch_side.TorchForm(case, False, device=device),
    }
    if case.method == "tsit5_adaptive":
        forms["plain, torchdiffeq"] = torch_side.TorchForm(case, False, torch_side.BatchedDopri5(), device)
    peers = jax_peer.forms(case, torch_side.weights(case), torch_side.snapshots(case), torch.device(device).type)
    forms |= {f"jax, {name}": form for name, form in peers.items()}
    require_agreement(case, forms)
    for _ in range(WARM_UP_UPDATES):
        forms["ours"].update()
    timings = interleaved({name: form.update for name, form in forms.items()}, rounds)
    return {side: min(t for name, t in timings.items() if name.startswith(side)) for side in ("ours", "jax", "plain")}


def main() -> None:
    by_name = {case.name: case for case in (*THESIS_CASES, *UNTUNED_CASES)}
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"cases: {' '.join(by_name)}")
    parser.add_argument("cases", nargs="*", default=list(by_name))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--device", default="cpu", help="cpu or cuda, for all sides")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(by_name):
        parser.error(f"no such case: {', '.join(unknown)}")
    peaks = {name: peak_flops(getattr(torch, name)) for name in ("float32", "float64")}
    rates = ", ".join(f"{peak / 1e9:.0f} GFLOP/s in {name}" for name, peak in peaks.items())
    gpu = f"{torch.cuda.get_device_name(arguments.device)}, " if arguments.device != "cpu" else ""
    print(f"{gpu}{hardware()}, JAX {version('jax')}; CPU peak {rates}\n")
    print("| Case | Ours, ms | JAX, ms | Plain PyTorch, ms | Times JAX | Times plain | Share of peak |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    thesis_ratios = []
    for case in (by_name[name] for name in arguments.cases):
        ours, jax, plain = measure(case, arguments.rounds, arguments.device).values()
        ratios = (jax.median / ours.median, plain.median / ours.median)
        share = network_flops(case) / ours.median / peaks[case.dtype]
        print(
            f"| `{case.name}` | {ours} | {jax} | {plain} | {ratios[0]:.1f} | {ratios[1]:.0f} | {share:.0%} |",
            flush=True,
        )
        if case in THESIS_CASES:
            thesis_ratios.append(ratios)
    if thesis_ratios:
        to_jax, to_plain = map(statistics.geometric_mean, zip(*thesis_ratios, strict=True))
        print(f"\nGeometric mean of {len(thesis_ratios)} thesis cases: {to_jax:.1f} times JAX, {to_plain:.0f} plain.")


if __name__ == "__main__":
    main()
