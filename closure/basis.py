"""A few fields whose combinations stand for a whole state, and the proper orthogonal decomposition that finds them."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from closure.errors import SetupError, require_count
from closure.tensors import Constant, Snapshots, one_thread
from closure.units import along_fields, deviation

MOST_NUMBERS = 2**24  # that are decomposed; of more, a random choice of the snapshots is
# A singular value below this share of the first is the rounding of data in single precision.
NEGLIGIBLE = 1e-6


class Basis:
    """u = mean + sum of a[i] * modes[i], with a `mean` (channel, *space) and `modes` (mode, channel, *space).

    The modes are orthonormal in the mean over all values of (u / scale) (v / scale), with one `scale` for each field.
    The sum of the squares of a is therefore the mean square of (u - mean) / scale. Arrays may have any leading axes.
    """

    def __init__(self, mean: Tensor, modes: Tensor, scale: Tensor) -> None:
        self.mean, self.modes, self.scale = (x.to("cpu", torch.float64) for x in (mean, modes, scale))
        self.shape = tuple(mean.shape)
        duals = self.modes / along_fields(self.scale, self.modes).square() / mean.numel()
        self._mean, self._modes = Constant(self.mean), Constant(self.modes.flatten(1))
        self._duals = Constant(duals.flatten(1).T.contiguous())

    def __len__(self) -> int:
        return len(self.modes)

    def project(self, fields: Any) -> Tensor:
        """The coefficients (..., mode) of the combination that is nearest to the `fields` (..., channel, *space)."""
        fields = _ending_in(self.shape, "fields", fields)
        return self.project_change(fields - self._mean.like(fields))

    def project_change(self, change: Tensor) -> Tensor:
        """For a difference of fields or a rate of change, to which the mean does not apply."""
        return change.flatten(-len(self.shape)) @ self._duals.like(change)

    def reconstruct(self, coefficients: Any) -> Tensor:
        """The fields (..., channel, *space) that have the `coefficients` (..., mode)."""
        coefficients = _ending_in((len(self),), "coefficients", coefficients)
        change = (coefficients @ self._modes.like(coefficients)).unflatten(-1, self.shape)
        return change + self._mean.like(change)


def _ending_in(shape: tuple[int, ...], name: str, values: Any) -> Tensor:
    values = values if isinstance(values, Tensor) else torch.from_numpy(np.array(values, np.float64, order="C"))
    if values.shape[-len(shape) :] != shape:
        raise SetupError(f"{name} must have the shape (..., {', '.join(map(str, shape))}), not {tuple(values.shape)}.")
    return values if values.is_floating_point() else values.double()


def fit_basis(snapshots: Snapshots, modes: int) -> Basis:
    """The POD: the mean of the snapshots, and the `modes` fields that leave the least mean square error about it.

    Several fields are each divided by their deviation, so that their units do not matter.
    """
    require_count("modes", modes)
    states = snapshots.flatten(0, 1).cpu()
    size = states[0].numel()
    if len(states) > (most := max(MOST_NUMBERS // size, 8 * modes)):
        states = states[torch.randperm(len(states), generator=torch.Generator().manual_seed(0))[:most]]
    with one_thread():
        states = states.double()
        mean, scale = states.mean(0), deviation(states) if states.shape[1] > 1 else states.new_ones(1)
        standard = (states - mean) / along_fields(scale, states)
        _, sizes, directions = torch.linalg.svd(standard.flatten(1), full_matrices=False)
    if modes > (rank := int((sizes > NEGLIGIBLE * sizes[0]).sum())):
        raise SetupError(
            f"modes is {modes}, but the training snapshots vary in only {rank} directions. Lower it, or add data."
        )
    directions = directions[:modes]
    # The sign of each is free; this one makes its largest value positive.
    directions = directions * directions.gather(1, directions.abs().argmax(1, keepdim=True)).sign()
    fields = math.sqrt(size) * directions.unflatten(1, mean.shape)
    return Basis(mean, fields * along_fields(scale, fields), scale)
