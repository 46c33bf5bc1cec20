"""Datasets on disk, as HDF5 files keyed by the settings that generate them."""

import io
import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import torch
from filelock import FileLock

from closure.conditions import Conditions
from closure.data.trajectories import Trajectories
from closure.errors import SetupError
from closure.files import digest, require_format, write_bytes

FORMAT = 1
CONDITIONS = "conditions"
logger = logging.getLogger(__name__)


def write_trajectories(path: Path, data: Trajectories, settings: dict[str, Any] | None = None) -> None:
    arrays = {"snapshots": data.snapshots, "start_times": data.start_times, "derivatives": data.derivatives}
    arrays["compression"] = data.compression
    arrays |= {f"{CONDITIONS}/{name}": array for name, array in data.conditions.items()}
    present = {name: array.cpu().numpy() for name, array in arrays.items() if array is not None}
    # The newer file layout checksums its metadata, and fletcher32 the arrays, so damage cannot go unseen.
    with h5py.File(buffer := io.BytesIO(), "w", libver=("v110", "v110")) as file:
        file.attrs.update(format=FORMAT, dt=data.dt, settings=json.dumps(settings or {}))
        for name, array in present.items():
            chunks = (1, *array.shape[1:]) if array.ndim > 1 else array.shape
            file.create_dataset(name, data=array, chunks=chunks, fletcher32=True)
    write_bytes(path, buffer.getbuffer())


def read_trajectories(path: Path) -> Trajectories:
    with h5py.File(path, "r", locking=False) as file:
        require_format(path, file.attrs["format"], FORMAT)
        arrays = {name: torch.from_numpy(file[name][()]) for name in file if name != CONDITIONS}
        given = {name: torch.from_numpy(array[()]) for name, array in file.get(CONDITIONS, {}).items()}
        dt, start_times = float(file.attrs["dt"]), arrays["start_times"]
        optional = arrays.get("derivatives"), arrays.get("compression")
        return Trajectories(arrays["snapshots"], dt, start_times, *optional, Conditions(given, start_times, dt))


def cache_path(folder: Path, label: str, settings: dict[str, Any]) -> Path:
    return folder / f"{label}-{digest(settings)}.h5"


def cached(folder: Path, label: str, settings: dict[str, Any], generate: Callable[[], Trajectories]) -> Trajectories:
    """The dataset for `settings`. Of several processes that miss it, one generates it while the rest wait."""
    path = cache_path(folder, label, settings)
    if (data := read_if_intact(path)) is not None:
        return data
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / f".{path.stem}.lock"):
        if (data := read_if_intact(path)) is None:
            if path.exists():
                logger.warning("%s is damaged; generating it again.", path)
            data = generate()
            try:
                write_trajectories(path, data, settings)
            except OSError as error:
                remedy = "Free some space there, or choose another folder with data.cache_dir=DIR."
                raise SetupError(f"Cannot store the data in {folder}: {error.strerror or error}. {remedy}") from None
    return data


def read_if_intact(path: Path) -> Trajectories | None:
    try:
        return read_trajectories(path)
    except (OSError, KeyError, RuntimeError):
        return None
