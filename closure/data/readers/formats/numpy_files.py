"""NumPy's .npy and .npz. Arrays of objects are pickles, and are never loaded."""

import logging
import math
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure.data.readers.catalogue import ArrayCatalogue, Index, Variable
from closure.errors import SetupError

logger = logging.getLogger(__name__)
# The pages of a memory map count as the process's memory, so no map is used for a longer stretch than this.
MAPPED_BYTES = 2**26


def npy(path: Path, stack: ExitStack) -> ArrayCatalogue:
    with path.open("rb") as file:
        shape, column_major, dtype = _array_header(file)
    if dtype.kind not in "fiuc":
        holds = "pickled objects, which could run code" if dtype.hasobject else "no plain numbers"
        raise SetupError(f"{path} holds {holds}. Save arrays of numbers, with numpy.save or numpy.savez.")
    np.load(path, mmap_mode="r")  # fails if the file is too short
    read = partial(_read_mapped, lambda: path)
    return ArrayCatalogue("NumPy .npy", {"array": Variable(shape, read, (), column_major)})


def npz(path: Path, stack: ExitStack) -> ArrayCatalogue:
    archive, contents = stack.enter_context(zipfile.ZipFile(path)), ArrayCatalogue("NumPy .npz")
    # A member of an archive can be sliced only once it is unpacked.
    unpack = cache(partial(archive.extract, path=stack.enter_context(tempfile.TemporaryDirectory())))
    for member in (name for name in archive.namelist() if name.endswith(".npy")):
        with archive.open(member) as file:
            shape, column_major, dtype = _array_header(file)
        name = member.removesuffix(".npy")
        if dtype.hasobject:
            logger.warning("%r is left out: it holds pickled objects, which could run code.", member)
        if dtype.kind in "fiucMm":
            read = partial(_read_mapped, partial(unpack, member))
            contents.variables[name] = Variable(shape, read, (), column_major, holds_dates=dtype.kind in "Mm")
        elif dtype.kind in "OSU" and math.prod(shape) > 1:
            contents.left_out[name] = "pickled objects" if dtype.hasobject else "text"
    return contents


def _array_header(file: Any) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    return (np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0)(file)


def _read_mapped(locate: Callable[[], str | Path], index: Index) -> NDArray[Any]:
    array = np.load(locate(), mmap_mode="r")
    view = array[(*index, ...)]
    spans = [(length - 1) * stride for length, stride in zip(view.shape, view.strides, strict=True)]
    if sum(spans) <= MAPPED_BYTES:
        return np.array(view)
    axis = spans.index(max(spans))
    start, stop, _ = index[axis].indices(array.shape[axis])
    halves = (slice(start, (start + stop) // 2), slice((start + stop) // 2, stop))
    return np.concatenate([_read_mapped(locate, (*index[:axis], half, *index[axis + 1 :])) for half in halves], axis)
