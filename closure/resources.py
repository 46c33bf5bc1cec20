"""The memory, devices and folders that this process may use."""

import ctypes
import os
import platform
import tempfile
from pathlib import Path

import psutil
import torch

from closure.errors import SetupError

TRIM_THRESHOLD, MMAP_THRESHOLD = -1, -3  # glibc's numbers for them
CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = str(name).partition(":")
    if kind not in ("cpu", "cuda") or not (index or "0").isdigit():
        raise SetupError(f"device must be one of auto, cpu, cuda, cuda:N, not {name!r}.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise SetupError(
            f"device={name} was asked for, but PyTorch sees {torch.cuda.device_count()} CUDA devices. "
            "Use device=cpu, or install a CUDA build of PyTorch on a machine with a GPU."
        )
    return torch.device(name)


def memory_limit() -> int:
    """In bytes: the least of the machine's memory, a container's limit and a Slurm job's."""
    limits = [psutil.virtual_memory().total]
    # A limit can sit on any group above the process's own, in either version of control groups.
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        own = Path(line.split(":", 2)[2].lstrip("/"))
        for group in (own, *own.parents):
            for path in (CGROUPS / group / "memory.max", CGROUPS / "memory" / group / "memory.limit_in_bytes"):
                limits += (
                    [int(text)] if os.access(path, os.R_OK) and (text := path.read_text().strip()).isdigit() else []
                )
    per_node, per_cpu, cpus = (int(os.getenv(f"SLURM_{x}", 0)) for x in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE"))
    return min(filter(None, [*limits, (per_node or per_cpu * cpus) * 2**20]))


def require_memory(needed: float, what: str, remedy: str, place: torch.device | None = None) -> None:
    limit = torch.cuda.get_device_properties(place).total_memory if place and place.type == "cuda" else memory_limit()
    if needed > limit:
        raise SetupError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, and there is {limit / 1e9:.1f} GB. {remedy}"
        )


def keep_freed_memory() -> None:
    """By default glibc gives back the memory of each large tensor, and fetching it again halves the speed in 2D."""
    if platform.libc_ver()[0] == "glibc":
        for parameter, size in ((MMAP_THRESHOLD, 2**25), (TRIM_THRESHOLD, 2**29)):
            ctypes.CDLL(None).mallopt(parameter, size)


def require_writable(path: Path, key: str) -> None:
    """Whether the folder exists or not. Nothing is left behind."""
    try:
        nearest = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise SetupError(f"Cannot write in {path}: {error.strerror}. Choose another folder with {key}=DIR.") from None
