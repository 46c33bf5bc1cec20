"""What is given at each end of the domain, for each field."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from closure import conditions
from closure.errors import SetupError, require_choice
from closure.tensors import Constant, PerSample

# One entry for everything, or [left, right], each of which is one entry or one for each field.
type ByEnd[Entry] = Entry | Sequence[Entry | Sequence[Entry]]
LEFT, RIGHT = 0, 1


class Walls:
    """At a `dirichlet` end the field u has the given value, and at a `neumann` end its slope du/dx has.

    A value is a number, or the name of a condition.
    """

    def __init__(self, boundary: ByEnd[str], wall_values: ByEnd[float | str] = 0.0) -> None:
        kinds, values = _by_end("boundary", boundary), _by_end("wall_values", wall_values)
        self.fields = max(map(len, (*kinds, *values)))
        if any(len(end) not in (1, self.fields) for end in (*kinds, *values)):
            raise SetupError("The lists within boundary and wall_values need one entry for each field.")
        self.kinds, self.values = ([end * (self.fields // len(end)) for end in given] for given in (kinds, values))
        for kind in (*kinds[LEFT], *kinds[RIGHT]):
            require_choice("boundary at a wall", kind, "dirichlet", "neumann")
        for value in (*values[LEFT], *values[RIGHT]):
            if not (value.isidentifier() if isinstance(value, str) else _is_number(value)):
                raise SetupError(f"wall_values must be numbers or names of conditions, not {value!r}.")
        self.names = sorted({value for end in values for value in end if isinstance(value, str)})
        # (end, field, 1)
        self.is_dirichlet = torch.tensor([[[kind == "dirichlet"] for kind in end] for end in self.kinds], device="cpu")
        self._numbers = [_column([0.0 if isinstance(x, str) else x for x in end]) for end in self.values]
        self._named = [{x: _column([x == y for y in end]) for x in self.names if x in end} for end in self.values]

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
        total = self._numbers[end].like(t)
        for name, fields in self._named[end].items():
            if (given := conditions.value(name, t)).shape[-1] > 1:
                raise SetupError(f"The condition {name} is a wall value, so it cannot vary in space.")
            total = total + fields.like(t) * given
        return total

    @property
    def is_antisymmetric(self) -> bool:
        """Whether -u(-x) meets these walls if u(x) does."""
        if self.names:
            return False
        ends = zip(self.kinds[LEFT], *self.values, strict=True)
        are_images = all(right == (-left if kind == "dirichlet" else left) for kind, left, right in ends)
        return are_images and self.kinds[LEFT] == self.kinds[RIGHT]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _column(by_field: Sequence[float]) -> Constant:
    return Constant(torch.tensor(by_field, dtype=torch.float64, device="cpu")[:, None])


def _by_end(name: str, given: Any) -> list[list[Any]]:
    ends = given if isinstance(given, list | tuple) else [given, given]
    if len(ends) != 2 or any(end in ([], ()) for end in ends):
        raise SetupError(f"{name} must be one entry for both ends, or [LEFT,RIGHT], not {list(ends)}.")
    return [list(end) if isinstance(end, list | tuple) else [end] for end in ends]
