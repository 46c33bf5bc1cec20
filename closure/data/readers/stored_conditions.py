"""The variables of a file that are conditions, and which of the field's axes each has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
import torch
from torch import Tensor

from closure.data.readers import variables
from closure.data.readers.catalogue import ArrayCatalogue, Variable, in_memory
from closure.data.readers.variables import SPACE, printable
from closure.errors import SetupError

AGREEMENT = 1e-2  # of two sets of coordinates, as a share of their spacing


@dataclass(frozen=True)
class StoredCondition:
    """`axes` gives the position in the variable of each role that it has."""

    name: str
    variable: Variable
    axes: Mapping[str, int]

    @property
    def varies_along(self) -> list[str]:
        return ["time"] * ("time" in self.axes) + ["space"] * any(role in SPACE for role in self.axes)

    def read(self, trajectory: int, times: range) -> Tensor:
        """As (time, *space), with a length of 1 in time if it is steady, and no space if it is uniform."""
        index = [slice(None)] * len(self.variable.shape)
        for role, part in (("trajectory", range(trajectory, trajectory + 1)), ("time", times)):
            if role in self.axes:
                index[self.axes[role]] = slice(part.start, part.stop)
        space = [self.axes[role] for role in SPACE if role in self.axes]
        order = [self.axes["time"], *space] if "time" in self.axes else space
        values = np.moveaxis(np.asarray(self.variable.read(tuple(index))), order, range(len(order)))
        if np.iscomplexobj(values) or not np.isfinite(values).all():
            raise SetupError(
                f"The condition {printable(self.name)} has a value that is missing, infinite or complex in trajectory "
                f"{trajectory}. Leave that out with 'data.trajectories=[FIRST,STOP]'."
            )
        return torch.tensor(values.astype(np.float64).reshape(-1, *(self.variable.shape[axis] for axis in space)))


def find(
    contents: ArrayCatalogue, field: str, field_axes: Mapping[str, int], name: str, roles: Sequence[str] | None
) -> StoredCondition:
    """Its axes are told by their names or their lengths, unless `roles` lists them."""
    held = (*contents.variables, *contents.attributes, *contents.varying_attributes)
    beside = variables.nearest([x for x in dict.fromkeys(held) if x.rpartition("/")[2] == name], field)
    if len(beside) == 1 and beside[0] in contents.attributes:
        return StoredCondition(name, in_memory(np.array([contents.attributes[beside[0]]])), {})
    contents = replace(contents, variables=contents.varying_attributes | contents.variables)
    (path,) = variables.named(contents, beside[0] if len(beside) == 1 else name, "data.conditions")
    variable, whole = contents.variables[path], contents.variables[field]
    lengths = {role: whole.shape[axis] for role, axis in field_axes.items() if role != "channel"}
    own = [axis for axis, length in enumerate(variable.shape) if length > 1]
    named = {whole.dimensions[axis]: role for role, axis in field_axes.items()} if whole.dimensions else {}
    known = {axis: named[x] for axis, x in enumerate(variable.dimensions) if x and x in named}
    known |= {0: "trajectory"} if variable.members and field_axes.get("trajectory") == 0 else {}
    known |= dict(zip(range(len(variable.shape)) if len(roles or ()) != len(own) else own, roles or (), strict=False))

    def fits(order: Sequence[str]) -> bool:
        space = sum(role in SPACE for role in order)
        pairs = zip(own, order, strict=True)
        is_whole = space in (0, sum(role in SPACE for role in lengths))
        return is_whole and all(variable.shape[a] == lengths[x] and known.get(a, x) == x for a, x in pairs)

    found = list(filter(fits, permutations(sorted(lengths, key=field_axes.__getitem__), len(own))))
    # Of several readings of a square array, one in the field's own order is meant.
    found = [x for x in found if list(x) == sorted(x, key=field_axes.__getitem__)] or found
    if len(found) != 1:
        sizes = ", ".join(f"{role} ({length})" for role, length in lengths.items())
        remedy = (
            f"Name them, as in 'data.conditions={{{name}:[{','.join(found[0])}]}}'."
            if found
            else "Save it on those, with all axes of space or none."
        )
        problem = "could be several" if found else "are not among those"
        raise SetupError(
            f"The axes of the condition {variables.listing(contents, [path])} {problem} of the field: {sizes}. {remedy}"
        )
    axes = dict(zip(found[0], own, strict=True))
    for role, axis in axes.items() if variable.dimensions and whole.dimensions else ():
        _require_same_points(contents, name, variable.dimensions[axis], whole.dimensions[field_axes[role]])
    return StoredCondition(name, variable, axes)


def _require_same_points(contents: ArrayCatalogue, name: str, own: str, fields: str) -> None:
    """Of the condition's `own` dimension and the field's, if both have coordinates."""
    by_name = {path.rpartition("/")[2]: variable for path, variable in contents.variables.items()}
    if own == fields or own not in by_name or fields not in by_name:
        return
    ours, theirs = by_name[own].whole(), by_name[fields].whole()
    is_alike = ours.shape == theirs.shape and (ours.dtype.kind in "Mm") == (theirs.dtype.kind in "Mm")
    if not (is_alike and np.abs(ours - theirs).max() <= AGREEMENT * np.abs(np.diff(theirs)).min()):
        raise SetupError(
            f"The condition {printable(name)} is given at the points {printable(own)}, which are not the field's "
            f"{printable(fields)}. Interpolate it to those, and save it there."
        )
