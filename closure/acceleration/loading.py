"""Compiles the kernels once for each installation and dtype, and keeps numba's cache of them sound.

Numba's own cache has no lock and no checksum, watches one source file, and raises if it cannot be written.
"""

import getpass
import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import numba
import numpy as np
from filelock import FileLock

from closure.acceleration.concurrency import keeping_torch_threads
from closure.acceleration.instructions import LAYOUT, ROW, Op
from closure.acceleration.kernels import driver
from closure.acceleration.kernels.catalogue import kernel_for

logger = logging.getLogger(__name__)


class Compiled(NamedTuple):
    """Each function is compiled apart, when it is first needed, and others call it by its `address`. Linked into its
    callers, it would be optimised again at every level of calls."""

    # Numba takes long to find the types of the arguments, so the one compiled version is called directly.
    call: Callable[..., None]
    address: int
    dispatcher: Any  # which keeps the code alive


@cache
def compiled_driver(dtype: np.dtype[Any], threaded: bool = False) -> Compiled:
    real = numba.from_dtype(dtype)
    code = (numba.from_dtype(ROW)[::1], numba.int32[::1], real[::1], numba.from_dtype(LAYOUT)[::1], real[:, ::1])
    signature = (*code, *[real[:, :, ::1]] * 8, numba.int64, numba.int64)
    function = driver.work_on_threads if threaded else driver.work
    return _compiled(function, f"{function.__name__}_{dtype}", signature, parallel=threaded, nogil=True)


@cache
def compiled_kernel(op: Op, dtype: np.dtype[Any]) -> Compiled:
    numbers = numba.types.CPointer(numba.from_dtype(dtype))
    signature = (numba.from_dtype(ROW), numbers, numbers, numbers, numba.types.CPointer(numba.int32), numbers)
    return _compiled(kernel_for(op, dtype), f"{op.name.lower()}_{dtype}", signature)


def _compiled(function: Any, name: str, signature: tuple[Any, ...], **options: bool) -> Compiled:
    dispatcher = compile_cached(function, f"{name}_{_version()}", signature, error_model="numpy", **options)
    (code,) = dispatcher.overloads.values()
    address = code.library.get_pointer_to_function(code.fndesc.llvm_cfunc_wrapper_name)
    return Compiled(code.entry_point, address, dispatcher)


@cache
def _version() -> str:
    here = Path(__file__).parent
    return _digest([*sorted((here / "kernels").glob("*.py")), here / "instructions.py"])[:16]


@keeping_torch_threads()
def compile_cached(function: Any, name: str, signature: tuple[Any, ...], **options: Any) -> Any:
    """`name` tells this function's files in the cache from those of other signatures and sources."""
    renamed = FunctionType(function.__code__, function.__globals__)
    renamed.__qualname__ = name
    jit = numba.njit(**options)
    dispatcher = jit(renamed)
    try:
        _enable_caching(dispatcher)
        _compile_under_lock(dispatcher, name, signature)
    except (OSError, RuntimeError) as error:
        _warn_once(type(error).__name__ if isinstance(error, RuntimeError) else error.strerror or str(error))
        if not dispatcher.signatures:
            dispatcher = jit(renamed)
            dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


@cache
def _warn_once(cause: str) -> None:
    logger.warning("The kernels cannot be cached (%s). Set NUMBA_CACHE_DIR to a folder that is writable.", cause)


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
