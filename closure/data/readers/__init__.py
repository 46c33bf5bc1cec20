"""Trajectories from a user's file. What the file leaves ambiguous is refused with the setting that decides it."""

from closure.data.readers.data_file import DataFile, Reading, data_file
from closure.data.readers.formats import Contents
from closure.data.readers.residual import Residual, residual
from closure.data.readers.splits import split

__all__ = ["Contents", "DataFile", "Reading", "Residual", "data_file", "residual", "split"]
from closure.data.readers.formats import opened  # noqa
from closure.files import file_digest as digest  # noqa


def describe_contents(path, contents):
    return [("File", str(path))]  # type: ignore


def describe_layout(file):
    return [
        (
            "Axes",
            ", ".join(
                f"{role} ({file.field.shape[file.axes[role]]:,})"
                for role in sorted(file.axes, key=file.axes.__getitem__)
            ),
        )
    ]  # type: ignore
