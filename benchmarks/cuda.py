"""Runs every CUDA test and benchmark within ten minutes, and writes the table for the docs.

python -m benchmarks.cuda [--output FILE]
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import torch

SECONDS, SECONDS_OF_TESTS = 570, 240
TESTS = ("tests/training/test_devices.py", "tests/app/test_cuda_runs.py")
# The most telling first, since those for which no time is left are dropped.
CASES = (
    *("ks_unroll_8", "flow_64_channels_16", "ks_channels_128", "flow_fno", "flow_128_channels_32", "ks_batch_256"),
    *("ks_unroll_30", "ks_cells_2048", "burgers_large_tsit5", "l96_anode_15"),
)


def _run(arguments: list[str], seconds: float) -> tuple[str, bool]:
    """What a module prints until its time is up, and whether it succeeded."""
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}  # JAX shares the card with PyTorch
    with subprocess.Popen(
        [sys.executable, "-m", *arguments], stdout=subprocess.PIPE, text=True, env=environment
    ) as run:
        try:
            return run.communicate(timeout=seconds)[0], run.returncode == 0
        except subprocess.TimeoutExpired:
            run.terminate()
            return run.communicate()[0] + f"\nStopped after {seconds:.0f} s.\n", False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("outputs/cuda.md"))
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("PyTorch sees no CUDA device.")
    started = time.monotonic()
    tests, passed = _run(["pytest", "-n", "4", *TESTS], SECONDS_OF_TESTS)
    print(tests, flush=True)
    left = SECONDS - (time.monotonic() - started)
    table, finished = _run(["benchmarks.update", "--device", "cuda", "--rounds", "3", *CASES], left)
    print(table)
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    arguments.output.write_text(f"Tests: {tests.strip().splitlines()[-1]}\n\n{table}", "utf-8")
    raise SystemExit(not (passed and finished))


if __name__ == "__main__":
    main()
