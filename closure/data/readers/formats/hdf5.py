"""HDF5 files, Julia's JLD2 among them."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from closure.data.readers.catalogue import ArrayCatalogue, Index, Variable
from closure.errors import SetupError

OPEN_FOR_WRITING = "already open for write"  # in HDF5's message
COMPLEX_PARTS = (("real", "imag"), ("re", "im"))
MISSING_MARKS, PACKING = ("_FillValue", "missing_value"), ("scale_factor", "add_offset")


def open_for_reading(path: Path) -> Any:
    """Takes no lock if it can, since locks fail on some cluster disks and would stop the file's writer."""
    try:
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        # The mode for concurrent readers is tried for nothing else: on a damaged file it waits without end.
        if OPEN_FOR_WRITING in str(error):
            return h5py.File(path, "r", locking=False, swmr=True)
    file = h5py.File(path, "r")  # this process has it open, and HDF5 shares it only with the same locking
    file.flush()  # so that the digest is of what is read
    return file


def has_writer(path: Path) -> bool:
    try:
        h5py.File(path, "r").close()
    except OSError as error:
        return isinstance(error, BlockingIOError) or OPEN_FOR_WRITING in str(error)
    return False


def catalogue(path: Path, stack: ExitStack) -> ArrayCatalogue:
    file, contents = stack.enter_context(open_for_reading(path)), ArrayCatalogue("HDF5")

    def visit(name: str, item: Any) -> None:
        if name.startswith(("#", "_types")):  # MATLAB's and Julia's own bookkeeping
            return
        attributes = _numeric_attributes(item)
        contents.add_attributes(name, attributes)
        if holds_numbers(item):
            contents.variables[name] = _variable(item, attributes)
        elif isinstance(item, h5py.Dataset) and (item.size or 0) > 1 and h5py.check_string_dtype(item.dtype):
            contents.left_out[name] = "text"

    visit("", file)
    file.visititems(visit)
    return contents


def holds_numbers(item: Any) -> bool:
    if not isinstance(item, h5py.Dataset) or item.shape is None:
        return False
    return item.dtype.kind in "fiucMm" or item.dtype.names in COMPLEX_PARTS


def stored_values(dataset: Any, index: Index) -> NDArray[Any]:
    if dataset.external or dataset.is_virtual:  # HDF5 gives zeros for the missing parts of such an array
        raise SetupError(
            f"{dataset.name!r} keeps its values outside {dataset.file.filename}. Join the files with h5repack."
        )
    values, parts = np.asarray(dataset[index]), dataset.dtype.names
    return values[parts[0]] + 1j * values[parts[1]] if parts else values


def text_attribute(item: Any, key: str) -> str:
    value = next(iter(np.ravel(item.attrs.get(key, ""))), "")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value) * isinstance(value, str)


def _numeric_attributes(item: Any) -> dict[str, Any]:
    """Others can be of types that h5py cannot read."""
    attributes = item.attrs
    keys = list(attributes) if len(attributes) else []
    return {key: attributes[key] for key in keys if attributes.get_id(key).get_type().get_class() <= h5py.h5t.FLOAT}


def _variable(dataset: Any, attributes: dict[str, Any]) -> Variable:
    written, holds_dates = cache(partial(_written_chunks, dataset)), dataset.dtype.kind in "Mm"
    encoding = {key: attributes[key] for key in (*MISSING_MARKS, *PACKING) if key in attributes}

    def read(index: Index) -> NDArray[Any]:
        values = stored_values(dataset, index)
        if holds_dates:
            return values
        missing = _unwritten(dataset, index, written)
        if not dataset.dtype.names and dataset.fillvalue:
            missing = missing | (values == dataset.fillvalue)
        values = _decoded(values, encoding) if encoding else values
        return np.where(missing, np.nan, values) if missing.any() else values

    variable = Variable(dataset.shape, read, holds_dates=holds_dates, unwritten_is_zero=True)
    if not len(dataset.attrs):  # which saves seconds in a file of thousands of arrays
        return variable
    dimensions = tuple(axis.label or (axis[0].name.rpartition("/")[2] if len(axis) else "") for axis in dataset.dims)
    units, axis = (text_attribute(dataset, key) for key in ("units", "axis"))
    return replace(variable, dimensions=dimensions, units=units, axis=axis)


def _decoded(values: NDArray[Any], encoding: dict[str, Any]) -> NDArray[Any]:
    """Unpacked, and with NaN for missing values, by the conventions of NetCDF."""
    import xarray

    if values.dtype.kind == "f":  # a mark is often stored in another precision than the values
        encoding = {key: np.asarray(x, values.dtype) if key in MISSING_MARKS else x for key, x in encoding.items()}
    packed = xarray.Dataset({"values": ("index", values.ravel(), encoding)})
    return xarray.decode_cf(packed)["values"].to_numpy().reshape(values.shape)


def _written_chunks(dataset: Any) -> NDArray[np.bool_]:
    written = np.zeros([-(-length // size) for length, size in zip(dataset.shape, dataset.chunks, strict=True)], bool)
    if dataset.id.get_num_chunks() == written.size:
        return ~written

    def mark(chunk: Any) -> None:
        written[tuple(np.floor_divide(chunk.chunk_offset, dataset.chunks))] = True

    dataset.id.chunk_iter(mark)
    return written


def _unwritten(dataset: Any, index: Index, written: Callable[[], NDArray[np.bool_]]) -> NDArray[np.bool_]:
    if not dataset.chunks:
        return np.asarray(dataset.id.get_storage_size() == 0)
    if written().all():
        return np.asarray(False)
    axes = zip(index, dataset.shape, dataset.chunks, strict=True)
    return ~written()[np.ix_(*(np.arange(*part.indices(length)) // size for part, length, size in axes))]
