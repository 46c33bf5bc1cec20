"""Conditions as a user gives them to a forecast."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from closure.conditions.present import Axes
from closure.conditions.trajectories import Conditions
from closure.errors import SetupError


def from_arrays(
    given: Mapping[str, Any], axes: Axes, origins: Tensor, spacing: float, shape: Sequence[int]
) -> Conditions:
    """From arrays as users have them: with only the `axes` along which each varies, after any for the trajectory."""
    if unknown := [name for name in given if name not in axes]:
        raise SetupError(f"The model has no condition {unknown[0]}. Its conditions are: {', '.join(axes) or 'none'}.")
    arrays = {}
    for name, along in axes.items():
        space = tuple(shape) if "space" in along else ()
        expected = ", ".join(["batch", *["time"] * ("time" in along), *map(str, space)])
        if name not in given:
            raise SetupError(f"The model needs the condition {name}, as ({expected}). Give it in conditions.")
        array = torch.as_tensor(given[name], dtype=torch.float64).cpu()
        rank, whole = ("time" in along) + len(space), array.ndim == 3 + len(shape)
        if not whole and array.ndim == rank > 0 and len(array) == len(origins) > 1:
            raise SetupError(
                f"The condition {name} has the shape {tuple(array.shape)}, whose first axis could be the batch. Give "
                f"it as ({expected}), with a batch of 1 if all share it."
            )
        batched = array if whole or array.ndim != rank else array[None]
        length = batched.shape[1] if "time" in along and batched.ndim > 1 else 1
        full = (length, 1, *(space or [1] * len(shape)))
        short = (*[length] * ("time" in along), *space)
        if batched.shape[1:] != (full if whole else short) or not batched.ndim or len(batched) not in (1, len(origins)):
            raise SetupError(
                f"The condition {name} must have the shape ({expected}), for a batch of {len(origins)}, "
                f"not {tuple(array.shape)}."
            )
        if not array.isfinite().all() or ("time" in along and length < 2):
            raise SetupError(f"The condition {name} must be finite, and a time series needs two values or more.")
        arrays[name] = batched.reshape(-1, *full).expand(len(origins), *full)
    return Conditions(arrays, origins.cpu().double(), spacing)
