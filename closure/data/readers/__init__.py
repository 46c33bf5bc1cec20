"""Trajectories from a user's files. What they leave ambiguous is refused with the setting that decides it."""

from closure.data.readers.catalogue import ArrayCatalogue
from closure.data.readers.data_file import DataFile, data_file
from closure.data.readers.description import advice_on_units, describe_contents, describe_layout
from closure.data.readers.options import ReadOptions
from closure.data.readers.paths import digest, opened
from closure.data.readers.residual import Residual, residual
from closure.data.readers.splits import split

# Rises whenever some file is read differently, so that a cache of what was read can be keyed by it.
REVISION = 2

__all__ = [
    "REVISION",
    "ArrayCatalogue",
    "DataFile",
    "ReadOptions",
    "Residual",
    "advice_on_units",
    "data_file",
    "describe_contents",
    "describe_layout",
    "digest",
    "opened",
    "residual",
    "split",
]
