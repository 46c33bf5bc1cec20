"""What is given at each end of the domain, for each field."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from closure.errors import SetupError, require_choice, require_range
from closure.tensors import Constant, PerSample

Entry = TypeVar("Entry")
# One entry for everything, or [left, right], each of which is one entry or one for each field.
ByEnd = Entry | Sequence[Entry | Sequence[Entry]]
LEFT, RIGHT = 0, 1


class Walls:
    """At a `dirichlet` end the field u has the given value, and at a `neumann` end its slope du/dx has."""

    def __init__(self, boundary: ByEnd[str], wall_values: ByEnd[float | str] = 0.0) -> None:
        kinds, values = _by_end("boundary", boundary), _by_end("wall_values", wall_values)
        self.fields = max(map(len, (*kinds, *values)))
        if any(len(end) not in (1, self.fields) for end in (*kinds, *values)):
            raise SetupError("The lists within boundary and wall_values need one entry for each field.")
        self.kinds, self.values = ([end * (self.fields // len(end)) for end in given] for given in (kinds, values))
        for kind in (*kinds[LEFT], *kinds[RIGHT]):
            require_choice("boundary at a wall", kind, "dirichlet", "neumann")
        for value in (*values[LEFT], *values[RIGHT]):
            require_range("wall_values", value, -math.inf)
        self.is_homogeneous = not any(any(end) for end in self.values)
        # (end, field, 1)
        self.is_dirichlet = torch.tensor([[[kind == "dirichlet"] for kind in end] for end in self.kinds], device="cpu")
        self._numbers = [Constant(torch.tensor(end, dtype=torch.float64, device="cpu")[:, None]) for end in self.values]

    def __repr__(self) -> str:
        return f"Walls({self.kinds}, {self.values})"

    def require_fields(self, fields: int) -> None:
        if self.fields not in (1, fields):
            raise SetupError(
                f"The walls are given for {self.fields} fields, and the equation has {fields}. pde.boundary and "
                "pde.wall_values are [LEFT,RIGHT], where each end is one entry, or a list with one for each field."
            )

    def value(self, end: int, t: PerSample) -> Tensor:
        """It broadcasts against (batch, field, cell)."""
        return self._numbers[end].like(t)

    @property
    def is_antisymmetric(self) -> bool:
        """Whether -u(-x) meets these walls if u(x) does."""
        ends = zip(self.kinds[LEFT], *self.values, strict=True)
        are_images = all(right == (-left if kind == "dirichlet" else left) for kind, left, right in ends)
        return are_images and self.kinds[LEFT] == self.kinds[RIGHT]


def _by_end(name: str, given: Any) -> list[list[Any]]:
    ends = given if isinstance(given, list | tuple) else [given, given]
    if len(ends) != 2 or any(end in ([], ()) for end in ends):
        raise SetupError(f"{name} must be one entry for both ends, or [LEFT,RIGHT], not {list(ends)}.")
    return [list(end) if isinstance(end, list | tuple) else [end] for end in ends]
