"""Compiles the kernels once for each installation and dtype, and keeps numba's cache of them sound.

Numba's own cache has no lock and no checksum, watches one source file, and raises if it cannot be written.
"""

import getpass
import hashlib
import logging
import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from filelock import FileLock

from closure.acceleration.instructions import LAYOUT, ROW
from closure.acceleration.kernels import driver
from closure.acceleration.workers import keeping_torch_threads

logger = logging.getLogger(__name__)


@cache
def compiled_driver(dtype: np.dtype[Any]) -> Any:
    """`driver.run` for arrays of `dtype`."""
    real, integer = numba.from_dtype(dtype), numba.int64
    code = (numba.from_dtype(ROW)[::1], real[:, ::1], integer[::1], real[::1], numba.from_dtype(LAYOUT)[::1])
    here = Path(__file__).parent
    sources = [*sorted((here / "kernels").glob("*.py")), here / "instructions.py"]
    name = f"run_{dtype}_{_digest(sources)[:16]}"
    return compile_cached(driver.run, name, (*code, *[real[:, :, ::1]] * 8, integer, integer))


@keeping_torch_threads()
def compile_cached(function: Any, name: str, signature: tuple[Any, ...]) -> Any:
    """`name` tells this function's files in the cache from those of other signatures and sources."""
    renamed = FunctionType(function.__code__, function.__globals__)
    renamed.__qualname__ = name
    jit = numba.njit(parallel=True, nogil=True)
    dispatcher = jit(renamed)
    try:
        _enable_caching(dispatcher)
        _compile_under_lock(dispatcher, name, signature)
    except (OSError, RuntimeError) as error:
        logger.warning("The kernels cannot be cached (%s). Set NUMBA_CACHE_DIR to a folder that is writable.", error)
        if not dispatcher.signatures:
            dispatcher = jit(renamed)
            dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


def _enable_caching(dispatcher: Any) -> None:
    try:
        dispatcher.enable_caching()
    except RuntimeError:  # neither the installation nor the home folder is writable
        chosen, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_private_temporary_folder())
        try:
            dispatcher.enable_caching()
        finally:
            numba.config.CACHE_DIR = chosen


def _private_temporary_folder() -> Path:
    """A cache holds machine code, so no one else may be able to write to it."""
    user = os.getuid() if hasattr(os, "getuid") else getpass.getuser()
    folder = Path(tempfile.gettempdir()) / f"closure-kernels-{user}"
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if isinstance(user, int) and (status.st_uid != user or status.st_mode & 0o022):
        raise PermissionError(f"others can write to {folder}")
    return folder


def _compile_under_lock(dispatcher: Any, name: str, signature: tuple[Any, ...]) -> None:
    folder = Path(dispatcher.stats.cache_path)
    checksum = folder / f"{name}.sha256"

    def files() -> list[Path]:
        return sorted(folder.glob(f"*.{name}-*.nb[ic]"))

    with FileLock(folder / f"{name}.lock"):
        sound = False
        with suppress(OSError):
            sound = checksum.read_bytes() == _digest(files()).encode()
        if not sound:
            for path in (*files(), checksum):
                path.unlink(missing_ok=True)
        dispatcher.compile(signature)
        if dispatcher.stats.cache_misses:
            checksum.write_bytes(_digest(files()).encode())


def _digest(paths: list[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
