"""Arrays that may be larger than memory. Those lie in a file, of which the system keeps what it has room for."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from shutil import disk_usage

import numpy as np
import torch
from torch import Tensor

from closure import resources
from closure.errors import SetupError

SHARE_OF_MEMORY = 1 / 8  # that one array may take
_folder: ContextVar[Path | None] = ContextVar("folder", default=None)


def is_large(size: float) -> bool:
    """In bytes."""
    return size > SHARE_OF_MEMORY * resources.memory_limit()


@contextmanager
def spilling_into(folder: Path) -> Iterator[None]:
    """Where large arrays lie. The system's own temporary folder may be in memory."""
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)


def require_disk(size: float, folder: Path) -> None:
    free = disk_usage(next(path for path in (folder, *folder.absolute().parents) if path.exists())).free
    if size > free:
        raise SetupError(
            f"The data needs about {size / 1e9:,.1f} GB in {folder}, which has {free / 1e9:,.1f} GB free. Use fewer "
            "trajectories, snapshots or cells, or choose another folder with data.cache_dir=DIR."
        )


def allocate(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    """Uninitialised, on the CPU. The file of a large one goes when the tensor does."""
    size = math.prod(shape) * dtype.itemsize
    if not is_large(size):
        return torch.empty(tuple(shape), dtype=dtype)
    folder = _folder.get() or Path(tempfile.gettempdir())
    require_disk(size, folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as file:
        return torch.from_numpy(np.memmap(file, np.uint8, "w+", shape=size)).view(dtype).view(tuple(shape))


def converted(array: Tensor, device: torch.device | str, dtype: torch.dtype) -> Tensor:
    if torch.device(device).type != "cpu" and array.is_cpu:
        remedy = "Use device=cpu, which reads it from disk, or less data."
        resources.require_memory(array.numel() * dtype.itemsize, "The data", remedy, torch.device(device))
    if array.dtype == dtype or torch.device(device).type != "cpu" or not is_large(array.numel() * dtype.itemsize):
        return array.to(device, dtype)
    return allocate(array.shape, dtype).copy_(array)
