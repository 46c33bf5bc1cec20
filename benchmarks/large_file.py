"""Time and peak memory of importing a 4 GB file: python -m benchmarks.large_file FOLDER

The file has PDEBench's layout and holds travelling waves. It is deleted afterwards.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np

TRAJECTORIES, SNAPSHOTS, CELLS = 5000, 201, 1024


def write(path: Path) -> None:
    t, x = 0.01 * np.arange(SNAPSHOTS + 1), (np.arange(CELLS) + 0.5) / CELLS
    wave = np.sin(2 * np.pi * (x - 0.4 * t[:-1, None])).astype(np.float32)
    with h5py.File(path, "w") as file:
        file.update({"t-coordinate": t.astype(np.float32), "x-coordinate": x.astype(np.float32)})
        tensor = file.create_dataset("tensor", (TRAJECTORIES, SNAPSHOTS, CELLS), np.float32)
        for index, shift in enumerate(np.random.default_rng(0).integers(CELLS, size=TRAJECTORIES)):
            tensor[index] = np.roll(wave, shift, 1)


def measure(folder: str, *arguments: str) -> None:
    command = [sys.executable, "-m", "closure", *arguments, "pde=custom", "pde.linear=[0,-0.4]"]
    _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    print(f"{arguments[0]}: {usage.ru_utime + usage.ru_stime:.0f} s of CPU, {usage.ru_maxrss * 1024 / 1e9:.2f} GB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
        write(Path(folder, "large.h5"))
        print(f"{Path(folder, 'large.h5').stat().st_size / 1e9:.2f} GB")
        measure(folder, "inspect", "large.h5")
        measure(folder, "generate", "+experiment=own_data", "data.path=large.h5")
        measure(folder, "train", "+experiment=own_data", "data.path=large.h5", "data.cache_dir=afresh")
