"""NetCDF 3 and 4. The library unpacks the values and masks the missing ones."""

import warnings
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from closure.data.readers.catalogue import ArrayCatalogue, Index, Variable
from closure.data.readers.formats.hdf5 import text_attribute


def wrote(hdf5_file: Any) -> bool:
    """Only since version 4.4.1 does the NetCDF library sign its files. Before, it marked their dimensions."""
    if {"_NCProperties", "_nc3_strict"} & set(hdf5_file.attrs):
        return True
    return any(
        "_Netcdf4Dimid" in item.attrs or text_attribute(item, "NAME").startswith("This is a netCDF dimension")
        for item in hdf5_file.values()
        if isinstance(item, h5py.Dataset)
    )


def catalogue(path: Path, stack: ExitStack) -> ArrayCatalogue:
    from netCDF4 import Dataset

    file, contents = stack.enter_context(Dataset(path.resolve())), ArrayCatalogue("NetCDF")

    def visit(group: Any) -> None:
        contents.add_attributes(group.path, vars(group))
        for short_name, variable in group.variables.items():
            name = f"{group.path}/{short_name}".lstrip("/")
            if np.dtype(variable.dtype).kind in "fiu":
                units, axis = (str(getattr(variable, key, "")) for key in ("units", "axis"))
                read = partial(_read, variable)
                contents.variables[name] = Variable(variable.shape, read, variable.dimensions, units=units, axis=axis)
            elif variable.ndim > (variable.dtype is not str):  # the last axis of a character array runs along one text
                contents.left_out[name] = "text"
        for child in group.groups.values():
            visit(child)

    visit(file)
    if file.disk_format == "NETCDF3":
        _require_whole_classic_file(path, file)
    return contents


def _read(variable: Any, index: Index) -> NDArray[Any]:
    values = variable[index or ...]
    return np.ma.filled(values.astype(np.result_type(values.dtype, np.float32)), np.nan)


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
