"""The arrays of one file, each format through its usual library, which is imported only when it is needed."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import h5py

from closure.data.readers.catalogue import ArrayCatalogue
from closure.data.readers.formats import hdf5, matlab, netcdf, numpy_files, text, torch_files
from closure.errors import SetupError

Reader = Callable[[Path, ExitStack], ArrayCatalogue]
FORMATS = "HDF5, .npy, .npz, MATLAB v5 and v7.3, NetCDF, .pt, and tables in UTF-8 text"
SIGNATURES = {b"\x93NUMPY": numpy_files.npy, b"CDF": netcdf.catalogue, b"MATLAB": matlab.version_5}
LFS_POINTER = b"version https://git-lfs"


@contextmanager
def opened_file(path: Path) -> Iterator[ArrayCatalogue]:
    """The format is told by the file's first bytes, whatever its name."""
    with ExitStack() as stack:
        with _explaining_failure(path):
            contents = _reader(path)(path, stack)
        for name, variable in contents.variables.items():
            contents.variables[name] = replace(variable, read=_explaining_failure(path)(variable.read))
        yield contents


def _reader(path: Path) -> Reader:
    with path.open("rb") as file:
        start = file.read(128)
    if h5py.is_hdf5(path):
        if start.startswith(b"MATLAB"):
            return matlab.version_73
        with hdf5.open_for_reading(path) as file:
            return netcdf.catalogue if path.suffix == ".nc" or netcdf.wrote(file) else hdf5.catalogue
    if start.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
        if any(name.endswith("/data.pkl") for name in names):
            return torch_files.catalogue
        if any(name.endswith(".npy") for name in names):
            return numpy_files.npz
        raise SetupError(f"{path} is a zip archive with no array in it. The formats are {FORMATS}.")
    for signature, reader in SIGNATURES.items():
        if start.startswith(signature):
            return reader
    if not start:
        raise SetupError(f"{path} is empty. Save or copy it again, or close the program that is writing it.")
    if start.startswith(LFS_POINTER):
        raise SetupError(f"{path} is a Git LFS pointer, not the data. Run `git lfs pull` in its repository.")
    if start.startswith(b"\x80") or b"\0" in start:
        kind = "is a pickle, which could run code" if start.startswith(b"\x80") else "is in no format that can be read"
        raise SetupError(f"{path} {kind}. The formats are {FORMATS}: save the arrays with numpy.savez, for example.")
    return text.catalogue


@contextmanager
def _explaining_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except SetupError, MemoryError, ImportError:
        raise
    except PermissionError:
        raise SetupError(f"{path} may not be read. Check its permissions, and close programs that hold it.") from None
    except Exception as error:  # each library has many errors of its own for a broken file
        if hdf5.has_writer(path):
            raise SetupError(
                f"{path} is still open for writing. Close it in the program or notebook that writes it. If that "
                "program has crashed, run `h5clear -s` on the file."
            ) from None
        reason = str(error).strip().split("\n")[0] or type(error).__name__
        raise SetupError(f"{path} cannot be read: it is truncated or damaged ({reason}). Copy it again.") from None
