"""MATLAB files. A struct's field is `struct/field`, and the entries of a cell or struct array are `name/1`, ..."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from closure.data.readers.catalogue import ArrayCatalogue, Index, Variable, in_memory
from closure.data.readers.formats import hdf5

NUMBERS = {"double", "single", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))}


def version_5(path: Path, stack: ExitStack) -> ArrayCatalogue:
    from scipy.io import loadmat, whosmat
    from scipy.io.matlab import varmats_from_mat

    @cache
    def load(name: str, single: Any) -> NDArray[Any]:
        with warnings.catch_warnings(action="ignore"):
            return loadmat(single)[name]

    contents = ArrayCatalogue("MATLAB v5")
    with path.open("rb") as file:
        singles = varmats_from_mat(file)  # since SciPy cannot list a file that holds an object
    for name, single in singles:
        if not name:  # the private data of objects
            continue
        try:
            _, shape, kind = whosmat(single)[0]
        except TypeError:
            _add(contents, name, load(name, single))
            continue
        if kind in NUMBERS:
            contents.variables[name] = Variable(shape, partial(_sliced, partial(load, name, single)), (), True)
        elif kind in ("struct", "cell"):
            _add(contents, name, load(name, single))
    if singles:
        load(singles[-1][0] or "__function_workspace__", singles[-1][1])  # fails if the file is too short
    return contents


def _sliced(load: Callable[[], NDArray[Any]], index: Index) -> NDArray[Any]:
    return load()[index]


def _entries(name: str, array: NDArray[Any]) -> Iterator[tuple[str, Any]]:
    for number, entry in enumerate(array.ravel("F"), 1):
        yield name if array.size == 1 else f"{name}/{number}", entry


def _add(contents: ArrayCatalogue, name: str, value: Any, in_cell: bool = False) -> None:
    from scipy.io.matlab import MatlabFunction, MatlabOpaque

    if isinstance(value, MatlabOpaque):
        contents.left_out[name] = f"a MATLAB {value[0]['_Class']}"
    elif not isinstance(value, np.ndarray) or isinstance(value, MatlabFunction):
        return
    elif value.dtype.kind in "fiuc":
        contents.variables[name] = in_memory(value, column_major=True, in_cell=in_cell)
    elif value.dtype.names:
        for prefix, struct in _entries(name, value):
            for key in value.dtype.names:
                _add(contents, f"{prefix}/{key}", struct[key], in_cell or value.size > 1)
    elif value.dtype.hasobject:
        for entry_name, entry in _entries(name, value):
            _add(contents, entry_name, entry, True)


def version_73(path: Path, stack: ExitStack) -> ArrayCatalogue:
    """HDF5, with the axes reversed and cells as references."""
    file, contents = stack.enter_context(hdf5.open_for_reading(path)), ArrayCatalogue("MATLAB v7.3")

    def read(dataset: Any, index: Index) -> NDArray[Any]:
        return hdf5.stored_values(dataset, index[::-1]).T

    def add(name: str, item: Any, in_cell: bool) -> None:
        kind = hdf5.text_attribute(item, "MATLAB_class")
        if "MATLAB_object_decode" in item.attrs:
            contents.left_out[name] = f"a MATLAB {kind}"
        elif isinstance(item, h5py.Group):
            for key, child in item.items():
                add(f"{name}/{key}", child, in_cell)
        elif h5py.check_ref_dtype(item.dtype):
            owner, _, key = name.rpartition("/")
            is_cell = kind == "cell" or not owner  # otherwise it is one field of every entry of a struct array
            for entry_name, reference in _entries(name if is_cell else owner, item[...].T):
                add(entry_name if is_cell else f"{entry_name}/{key}", file[reference], True)
        elif hdf5.holds_numbers(item) and (kind or "double") in NUMBERS and "MATLAB_empty" not in item.attrs:
            contents.variables[name] = Variable(item.shape[::-1], partial(read, item), (), True, in_cell=in_cell)

    for name, item in file.items():
        if not name.startswith("#"):  # MATLAB's own bookkeeping
            add(name, item, False)
    return contents
