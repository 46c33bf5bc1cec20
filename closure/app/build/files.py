"""The three splits of a data file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from closure.app.build import equations
from closure.app.build.targets import call, target
from closure.app.config.schema import AUTO, SPLITS, Resolved, Settings
from closure.data import Trajectories, readers
from closure.data.filters import Filter, shifted
from closure.equations import ODE, NoEquation
from closure.errors import SetupError
from closure.reporting.progress import progress_bar

READ_KEYS = {field.name for field in fields(readers.ReadOptions)}
IMPORT_KEYS = (*READ_KEYS, "gap", "dt", "dtype")


def location(settings: Settings[Any]) -> Path:
    return Path(str(settings.data.path)).expanduser().absolute()


def digest(settings: Settings[Any]) -> str:
    return readers.digest(location(settings))


def has_equation(settings: Settings[Any]) -> bool:
    return target(settings, settings.pde, "pde") is not NoEquation


def interpret(settings: Settings[Any], contents: readers.ArrayCatalogue) -> readers.DataFile:
    options = call("data", readers.ReadOptions, settings.data.plain(include=READ_KEYS))
    equation = target(settings, settings.pde, "pde")
    channels = getattr(equation, "channels", None) if has_equation(settings) else None
    has_space = ODE not in getattr(equation, "__mro__", ())
    return readers.DataFile(contents, options, channels, settings.pde.has_walls, has_space)


@contextmanager
def open_file(settings: Settings[Any]) -> Iterator[readers.DataFile]:
    with readers.opened(location(settings)) as contents:
        yield interpret(settings, contents)


def parts(settings: Settings[Any], file: readers.DataFile) -> dict[str, tuple[range, ...]]:
    """The trajectories and times of each split, cut to the sizes that the settings ask for."""
    data, result = settings.data, {}
    for split, part in zip(
        SPLITS, readers.split(file.trajectories, file.times, list(data.split), data.gap), strict=True
    ):
        sizes = getattr(data, split).sizes
        for (key, size), available in zip(sizes.items(), part, strict=True):
            if size != AUTO and size > len(available):
                raise SetupError(
                    f"data.{split}.{key} is {size}, but this part of the file has {len(available)}. "
                    "Set it to auto, or change data.split."
                )
        result[split] = tuple(x if size == AUTO else x[:size] for x, size in zip(part, sizes.values(), strict=True))
    return result


def read(settings: Resolved, split: str, coarsen: Filter, shifts: tuple[int, ...]) -> Trajectories:
    """One split on the coarse grid, once for each shift of the fine field."""
    data, shape = settings.data, equations.grid(settings).shape

    def observe(shift: int, u: Tensor) -> Tensor:
        return coarsen(shifted(u, shift), shape)

    with open_file(settings) as file, progress_bar(f"Reading {split} data") as report:
        if digest(settings) != data.digest:
            raise SetupError(f"{data.path} has changed since this run began. Restore it, or start a new run.")
        (rows, times), dtype = parts(settings, file)[split], getattr(torch, data.dtype)
        views = (file.load(rows, times, data.dt, partial(observe, shift), dtype, report) for shift in shifts)
        return Trajectories.joined(views, len(rows) * len(shifts)) if len(shifts) > 1 else next(views)
