"""Forecasts as HDF5 files for other programs."""

from pathlib import Path

import h5py
import torch
from torch import Tensor

from closure.files import replacing
from closure.grid import Grid
from closure.tensors import Snapshots

FORMAT = 1


def write_forecasts(path: Path, fields: dict[str, Snapshots], grid: Grid, dt: float, start_times: Tensor) -> None:
    """The first snapshot of each of the `fields` is `dt` after its entry of `start_times`."""
    space = dict(zip("xyz", (grid.centres(axis).flatten() for axis in grid.axes), strict=False))
    steps = torch.arange(1, next(iter(fields.values())).shape[1] + 1, dtype=torch.float64)
    arrays = fields | space | {"t": start_times.cpu()[:, None] + dt * steps}
    with replacing(path) as partial, h5py.File(partial, "w", locking=False) as file:
        file.attrs.update(format=FORMAT, dt=dt)
        file.update({name: array.cpu().numpy() for name, array in arrays.items()})
        for name in fields:
            for axis, label in zip(file[name].dims, ("trajectory", "time", "channel", *space), strict=False):
                axis.label = label
