"""Trajectories from a user's file. What the file leaves ambiguous is refused with the setting that decides it."""

from closure.data.readers.data_file import DataFile, Reading, data_file
from closure.data.readers.formats import Contents
from closure.data.readers.residual import Residual, residual
from closure.data.readers.splits import split

__all__ = ["Contents", "DataFile", "Reading", "Residual", "data_file", "residual", "split"]
