"""Datasets on disk, as HDF5 files keyed by the settings that generate them."""

import hashlib
import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import torch
from filelock import FileLock

from closure.data.trajectories import Trajectories
from closure.files import replacing, require_format

FORMAT = 1
logger = logging.getLogger(__name__)


def write_trajectories(path: Path, data: Trajectories, settings: dict[str, Any] | None = None) -> None:
    arrays = {"snapshots": data.snapshots, "start_times": data.start_times, "derivatives": data.derivatives}
    arrays["compression"] = data.compression
    present = {name: array.cpu().numpy() for name, array in arrays.items() if array is not None}
    # The newer file layout checksums its metadata, and fletcher32 the arrays, so damage cannot go unseen.
    with replacing(path) as partial, h5py.File(partial, "w", libver=("v110", "v110"), locking=False) as file:
        file.attrs.update(format=FORMAT, dt=data.dt, settings=json.dumps(settings or {}))
        for name, array in present.items():
            chunks = (1, *array.shape[1:]) if array.ndim > 1 else array.shape
            file.create_dataset(name, data=array, chunks=chunks, fletcher32=True)


def read_trajectories(path: Path) -> Trajectories:
    with h5py.File(path, "r", locking=False) as file:
        require_format(path, file.attrs["format"], FORMAT)
        arrays = {name: torch.from_numpy(file[name][()]) for name in file}
        optional = arrays.get("derivatives"), arrays.get("compression")
        return Trajectories(arrays["snapshots"], float(file.attrs["dt"]), arrays["start_times"], *optional)


def cache_path(folder: Path, label: str, settings: dict[str, Any]) -> Path:
    # Parsing integers as floats gives 64 and 64.0 the same key.
    canonical = json.dumps(json.loads(json.dumps(settings), parse_int=float), sort_keys=True)
    return folder / f"{label}-{hashlib.sha256(canonical.encode()).hexdigest()[:12]}.h5"


def cached(folder: Path, label: str, settings: dict[str, Any], generate: Callable[[], Trajectories]) -> Trajectories:
    """The dataset for `settings`. Of several processes that miss it, one generates it while the rest wait."""
    path = cache_path(folder, label, settings)
    if (data := _read_if_intact(path)) is not None:
        return data
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / f".{path.stem}.lock"):
        if (data := _read_if_intact(path)) is None:
            if path.exists():
                logger.warning("%s is damaged; generating it again.", path)
            data = generate()
            write_trajectories(path, data, settings)
    return data


def _read_if_intact(path: Path) -> Trajectories | None:
    try:
        return read_trajectories(path)
    except (OSError, KeyError, RuntimeError):
        return None
