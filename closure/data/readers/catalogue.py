"""What a file holds, whatever its format: named arrays that are read on demand, and single numbers."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Index = tuple[slice, ...]


@dataclass(frozen=True)
class Variable:
    """An array that stays on disk until `read` is given one slice for each axis."""

    shape: tuple[int, ...]
    read: Callable[[Index], NDArray[Any]]
    dimensions: tuple[str, ...] = ()
    column_major: bool = False
    units: str = ""
    axis: str = ""  # X, Y, Z or T, if the file marks this as a coordinate
    holds_dates: bool = False  # datetime64 or timedelta64
    in_cell: bool = False  # of a MATLAB cell or struct array
    unwritten_is_zero: bool = False
    # The name and shape of each array that was stacked along the first axis to make this one.
    members: Mapping[str, tuple[int, ...]] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def whole(self) -> NDArray[Any]:
        return np.asarray(self.read((slice(None),) * len(self.shape)))


def in_memory(values: NDArray[Any], **description: Any) -> Variable:
    return Variable(values.shape, values.__getitem__, holds_dates=values.dtype.kind in "Mm", **description)


@dataclass
class ArrayCatalogue:
    """`left_out` says what each thing is that holds data but cannot be read as numbers."""

    format: str
    variables: dict[str, Variable] = field(default_factory=dict)
    attributes: dict[str, float] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    varying_attributes: dict[str, Variable] = field(default_factory=dict)  # of stacked files or groups, one for each

    def add_attributes(self, owner: str, attributes: dict[str, Any]) -> None:
        for name, value in attributes.items():
            if np.size(value) == 1 and np.asarray(value).dtype.kind in "fiu" and not name.startswith("_"):
                self.attributes[f"{owner}/{name}".lstrip("/")] = float(str(np.ravel(value)[0]))
