"""The numeric arrays of a file, each format through its usual library. Nothing here unpickles."""

import logging
import math
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from closure.errors import SetupError

logger = logging.getLogger(__name__)
Index = tuple[slice, ...]
FORMATS = "HDF5, .npy, .npz, MATLAB v5 and v7.3, and NetCDF"
# The pages of a memory map count as the process's memory, so no map is used for a longer stretch than this.
MAPPED_BYTES = 2**26
MATLAB_NUMBERS = {"double", "single", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))}


@dataclass(frozen=True)
class Variable:
    """An array that stays on disk until `read` is given one slice for each axis."""

    shape: tuple[int, ...]
    read: Callable[[Index], NDArray[Any]]
    dimensions: tuple[str, ...] = ()
    column_major: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def whole(self) -> NDArray[Any]:
        return np.asarray(self.read((slice(None),) * len(self.shape)))


@dataclass
class Contents:
    format: str
    variables: dict[str, Variable] = field(default_factory=dict)
    attributes: dict[str, float] = field(default_factory=dict)

    def add_attributes(self, owner: str, attributes: dict[str, Any]) -> None:
        for name, value in attributes.items():
            if np.size(value) == 1 and np.asarray(value).dtype.kind in "fiu" and not name.startswith("_"):
                self.attributes[f"{owner}/{name}".lstrip("/")] = float(str(np.ravel(value)[0]))


@contextmanager
def opened(path: Path) -> Iterator[Contents]:
    """The format is told by the file's first bytes, whatever its name."""
    if not path.is_file():
        raise SetupError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}. data.path names one file.")
    with path.open("rb") as file:
        start = file.read(8)
    if not start:
        raise SetupError(f"{path} is empty. Save or copy it again.")
    with ExitStack() as stack:
        with _explaining_damage(path):
            contents = _reader(path, start)(path, stack)
        for name, variable in contents.variables.items():
            read = _explaining_damage(path)(variable.read)
            contents.variables[name] = Variable(variable.shape, read, variable.dimensions, variable.column_major)
        yield contents


def _reader(path: Path, start: bytes) -> Callable[[Path, ExitStack], Contents]:
    if h5py.is_hdf5(path):
        with h5py.File(path, "r", locking=False) as file:
            is_netcdf = "_NCProperties" in file.attrs or (path.suffix == ".nc" and not start.startswith(b"MATLAB"))
        return _netcdf if is_netcdf else partial(_hdf5, matlab=start.startswith(b"MATLAB"))
    for signature, reader in ((b"\x93NUMPY", _npy), (b"PK", _npz), (b"CDF", _netcdf), (b"MATLAB", _matlab)):
        if start.startswith(signature):
            return reader
    kind = "is a pickle, which could run code" if start.startswith(b"\x80") else "is in no format that can be read"
    raise SetupError(f"{path} {kind}. The formats are {FORMATS}: save the arrays with numpy.savez, for example.")


@contextmanager
def _explaining_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (SetupError, MemoryError):
        raise
    except Exception as error:  # each library has many errors of its own for a broken file
        reason = str(error).strip().split("\n")[0] or type(error).__name__
        raise SetupError(f"{path} cannot be read: it is truncated or damaged ({reason}). Copy it again.") from None


def _hdf5(path: Path, stack: ExitStack, matlab: bool) -> Contents:
    file = stack.enter_context(h5py.File(path, "r", locking=False))
    contents = Contents("MATLAB v7.3" if matlab else "HDF5")

    def visit(name: str, item: Any) -> None:
        if name.startswith(("#", "_types")):  # MATLAB's and Julia's own bookkeeping
            return
        numeric = [key for key in item.attrs if item.attrs.get_id(key).get_type().get_class() <= h5py.h5t.FLOAT]
        contents.add_attributes(name, {} if matlab else {key: item.attrs[key] for key in numeric})
        if not isinstance(item, h5py.Dataset) or item.shape is None:
            return
        is_pair = item.dtype.names in (("real", "imag"), ("re", "im"))
        is_text = matlab and np.asarray(item.attrs.get("MATLAB_class", "double"), str).item() not in MATLAB_NUMBERS
        if is_text or not (is_pair or item.dtype.kind in "fiuc"):
            return

        def read(index: Index) -> NDArray[Any]:
            # HDF5 gives zeros for the missing parts of such an array.
            if item.external or item.is_virtual:
                raise SetupError(f"{name!r} keeps its values outside {path}. Join the files with h5repack.")
            values = item[index[::-1] if matlab else index]
            values = values[item.dtype.names[0]] + 1j * values[item.dtype.names[1]] if is_pair else values
            return values.T if matlab else values

        labels = tuple(axis.label for axis in item.dims)
        contents.variables[name] = Variable(item.shape[::-1] if matlab else item.shape, read, labels, matlab)

    visit("", file)
    file.visititems(visit)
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


def _npy(path: Path, stack: ExitStack) -> Contents:
    with path.open("rb") as file:
        shape, column_major, dtype = _array_header(file)
    if dtype.kind not in "fiuc":
        holds = "pickled objects, which could run code" if dtype.hasobject else "no plain numbers"
        raise SetupError(f"{path} holds {holds}. Save arrays of numbers, with numpy.save or numpy.savez.")
    np.load(path, mmap_mode="r")  # fails if the file is too short
    return Contents("NumPy .npy", {"array": Variable(shape, partial(_read_mapped, lambda: path), (), column_major)})


def _npz(path: Path, stack: ExitStack) -> Contents:
    archive = stack.enter_context(zipfile.ZipFile(path))
    # A member of an archive can be sliced only once it is unpacked.
    unpack = cache(partial(archive.extract, path=stack.enter_context(tempfile.TemporaryDirectory())))
    members = [name for name in archive.namelist() if name.endswith(".npy")]
    if not members:
        raise SetupError(f"{path} is a zip archive with no NumPy array in it. The formats are {FORMATS}.")
    contents = Contents("NumPy .npz")
    for member in members:
        with archive.open(member) as file:
            shape, column_major, dtype = _array_header(file)
        if dtype.hasobject:
            logger.warning("%r is left out: it holds pickled objects, which could run code.", member)
        elif dtype.kind in "fiuc":
            read = partial(_read_mapped, partial(unpack, member))
            contents.variables[member.removesuffix(".npy")] = Variable(shape, read, (), column_major)
    return contents


def _matlab(path: Path, stack: ExitStack) -> Contents:
    from scipy.io import loadmat, whosmat

    contents = Contents("MATLAB v5")

    @cache
    def load(name: str) -> NDArray[Any]:
        return loadmat(path, variable_names=[name], appendmat=False)[name]

    def read(name: str, index: Index) -> NDArray[Any]:
        return load(name)[index]

    def add_fields(prefix: str, struct: NDArray[Any]) -> None:
        for name in struct.dtype.names or () if struct.size == 1 else ():
            if isinstance(value := struct[name].item(), np.ndarray) and value.dtype.kind in "fiuc":
                contents.variables[f"{prefix}/{name}"] = Variable(value.shape, value.__getitem__, (), True)
            elif isinstance(value, np.ndarray):
                add_fields(f"{prefix}/{name}", value)

    listed = whosmat(path, appendmat=False)
    for name, shape, kind in listed:
        if kind in MATLAB_NUMBERS:
            contents.variables[name] = Variable(shape, partial(read, name), (), True)
        elif kind == "struct":
            add_fields(name, load(name))
    if listed and listed[-1][2] in MATLAB_NUMBERS:
        load(listed[-1][0])  # fails if the file is too short
    return contents


def _netcdf(path: Path, stack: ExitStack) -> Contents:
    from netCDF4 import Dataset

    file, contents = stack.enter_context(Dataset(path.resolve())), Contents("NetCDF")

    def read(variable: Any, index: Index) -> NDArray[Any]:
        values = variable[index or ...]
        return np.ma.filled(values.astype(np.result_type(values.dtype, np.float32)), np.nan)

    def visit(group: Any) -> None:
        contents.add_attributes(group.path, vars(group))
        for name, variable in group.variables.items():
            if np.dtype(variable.dtype).kind in "fiu":
                found = Variable(variable.shape, partial(read, variable), variable.dimensions)
                contents.variables[f"{group.path}/{name}".lstrip("/")] = found
        for child in group.groups.values():
            visit(child)

    visit(file)
    if file.disk_format == "NETCDF3":
        _require_whole_classic_file(path, file)
    return contents


def _require_whole_classic_file(path: Path, file: Any) -> None:
    """The NetCDF library reads zeros past the end of a version 3 file on disk. These ways of opening it fail."""
    from netCDF4 import Dataset
    from scipy.io import netcdf_file

    if file.data_model == "NETCDF3_64BIT_DATA":  # which SciPy does not know
        with Dataset(path.name, memory=np.memmap(path, mode="r").data) as mapped:
            for variable in mapped.variables.values():
                variable[(slice(-1, None),) * variable.ndim or ...]
    else:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as stream:
            netcdf_file(stream, mmap=True).close()
