"""Datasets on disk, as HDF5 files keyed by the settings that generate them."""

import io
import json
import logging
import shutil
import zlib
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
from filelock import FileLock

from closure.conditions import Conditions
from closure.data import storage
from closure.data.trajectories import Trajectories
from closure.errors import SetupError
from closure.files import digest, replacing, require_format, write_bytes

FORMAT = 1
CONDITIONS, CHECKSUM = "conditions", "crc32"
logger = logging.getLogger(__name__)


def write_trajectories(path: Path, data: Trajectories, settings: dict[str, Any] | None = None) -> None:
    arrays = {"snapshots": data.snapshots, "start_times": data.start_times, "derivatives": data.derivatives}
    arrays["compression"] = data.compression
    arrays |= {f"{CONDITIONS}/{name}": array for name, array in data.conditions.items()}
    present = {name: array.cpu().numpy() for name, array in arrays.items() if array is not None}
    is_mapped = storage.is_large(data.snapshots.nbytes)

    def write(target: Path | io.BytesIO) -> None:
        # The newer file layout checksums its metadata, and fletcher32 the arrays, so damage cannot go unseen.
        with h5py.File(target, "w", libver=("v110", "v110"), alignment_interval=8, locking=False) as file:
            file.attrs.update(format=FORMAT, dt=data.dt, settings=json.dumps(settings or {}))
            for name, array in present.items():
                if is_mapped and array.ndim > 1:  # in one piece, for which HDF5 has no checksum
                    file.create_dataset(name, data=array).attrs[CHECKSUM] = _checksum(array)
                else:
                    chunks = (1, *array.shape[1:]) if array.ndim > 1 else array.shape
                    file.create_dataset(name, data=array, chunks=chunks, fletcher32=True)

    if is_mapped:
        storage.require_disk(sum(array.nbytes for array in present.values()), path.parent)
        with replacing(path) as partial:
            write(partial)
    else:
        write(buffer := io.BytesIO())
        write_bytes(path, buffer.getbuffer())


def _checksum(array: np.ndarray) -> int:
    return reduce(lambda total, row: zlib.crc32(np.ascontiguousarray(row).data, total), array, 0)


def _array(path: Path, dataset: Any) -> torch.Tensor:
    """One that is stored in one piece stays on disk. Writing to it changes nothing there."""
    if CHECKSUM not in dataset.attrs:
        return torch.from_numpy(dataset[()])
    array = np.memmap(path, dataset.dtype, "c", dataset.id.get_offset(), dataset.shape)
    if _checksum(array) != dataset.attrs[CHECKSUM]:
        raise OSError(f"{path} fails its checksum")
    return torch.from_numpy(array)


def read_trajectories(path: Path) -> Trajectories:
    with h5py.File(path, "r", locking=False) as file:
        require_format(path, file.attrs["format"], FORMAT)
        arrays = {name: _array(path, file[name]) for name in file if name != CONDITIONS}
        given = {name: _array(path, dataset) for name, dataset in file.get(CONDITIONS, {}).items()}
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
            with storage.spilling_into(folder):
                data = generate()
            try:
                write_trajectories(path, data, settings)
            except OSError as error:
                remedy = "Free some space there, or choose another folder with data.cache_dir=DIR."
                raise SetupError(f"Cannot store the data in {folder}: {error.strerror or error}. {remedy}") from None
            shutil.rmtree(chunks_folder(path), ignore_errors=True)
    return data


def chunks_folder(path: Path) -> Path:
    """Where the finished chunks of a dataset wait, so that a kill loses only one."""
    return path.with_name(f".{path.stem}.chunks")


def read_if_intact(path: Path) -> Trajectories | None:
    try:
        return read_trajectories(path)
    except OSError, KeyError, RuntimeError:
        return None
