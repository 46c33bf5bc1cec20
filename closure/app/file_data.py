"""A config whose data is a file: the settings that the file decides, and its three splits."""

import hashlib
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from closure.app import build
from closure.app.progress import progress_bar
from closure.app.settings import AUTO, SPLITS, Settings, call, one_or_all, target
from closure.data import Trajectories, readers
from closure.data.readers import DataFile, Reading
from closure.data.readers.data_file import IGNORE_POINTS, IGNORE_TIMES, require_fits
from closure.data.readers.formats import opened
from closure.equations import NoEquation
from closure.errors import SetupError, require_count, require_positive
from closure.grid import Grid

READING_KEYS = tuple(field.name for field in fields(Reading))
IMPORT_KEYS = (*READING_KEYS, "split", "gap", "dt", "dtype")
DEFAULT_CELLS = 64
AGREEMENT = 1e-4  # between a stated step or length and the file's


def location(settings: Settings) -> Path:
    return Path(str(settings["data"]["path"])).expanduser().absolute()


def has_equation(settings: Settings) -> bool:
    return target("pde", settings["pde"]) is not NoEquation


def interpret(settings: Settings, contents: readers.Contents) -> DataFile:
    reading = call("data", Reading, {key: settings["data"][key] for key in READING_KEYS})
    channels = getattr(target("pde", settings["pde"]), "channels", None)
    return DataFile(contents, reading, channels if has_equation(settings) else None)


@contextmanager
def open_file(settings: Settings) -> Iterator[DataFile]:
    with opened(location(settings)) as contents:
        yield interpret(settings, contents)


def settle_grid(settings: Settings, file: DataFile) -> None:
    """Fills in the snapshot interval, the coarse grid and the number of fields."""
    data, pde = settings["data"], settings["pde"]
    if pde.get("subgrid") or build.has_inflow(pde):
        raise SetupError("pde.subgrid and pde.boundary=inflow need generated data. Leave them out, or data.path.")
    # Without an equation, the units of time and space mean nothing.
    dt, extent = (None, None) if has_equation(settings) else ([1.0], [float(cells) for cells in file.shape])
    thinning = "To skip snapshots use data.stride. "
    data["dt"] = _agreed("data.dt", data["dt"], file.dt and [file.dt], dt, thinning, IGNORE_TIMES)
    pde["domain_extent"] = _agreed(
        "pde.domain_extent", pde.get("domain_extent", AUTO), file.domain_extent, extent, "", IGNORE_POINTS
    )
    if pde.get("cells", AUTO) == AUTO:
        pde["cells"] = one_or_all([min(DEFAULT_CELLS, cells) for cells in file.shape])
    elif not isinstance(pde["cells"], list):
        pde["cells"] = one_or_all([pde["cells"]] * len(file.shape))
    if pde.get("channels") == AUTO:
        pde["channels"] = file.channels
    shape = build.grid(pde).shape
    if len(shape) != len(file.shape) or any(ours > theirs for ours, theirs in zip(shape, file.shape, strict=True)):
        raise SetupError(f"pde.cells is {pde['cells']}, and can be at most the file's {one_or_all(file.shape)}.")
    if "origin" in pde and data["locate"] and data["digest"] is None:
        raise SetupError("pde.origin follows from the file's coordinates. To set it yourself, add data.locate=false.")
    build.locate(settings, fine_grid(settings, file))
    require_fits(len(file.trajectories) * len(file.times) * file.channels * math.prod(shape))
    if (channels := build.physics(pde).channels) != file.channels:
        raise SetupError(
            f"The equation has {channels} fields and the data {file.channels}. Choose the fields with "
            "'data.variable=[NAME,NAME]', or name a channel axis in data.axes."
        )


def fine_grid(settings: Settings, file: DataFile) -> Grid:
    """The file's points as the centres of cells."""
    grid = build.grid(settings["pde"] | {"cells": list(file.shape)})
    if not settings["data"]["locate"]:
        return grid
    # Coordinates that were rounded for print should not move a grid that begins at 0.
    origin = [0.0 if x is None else x - h / 2 for x, h in zip(file.first_point, grid.spacing, strict=True)]
    origin = [x if abs(x) > AGREEMENT * h else 0.0 for x, h in zip(origin, grid.spacing, strict=True)]
    return Grid(grid.shape, grid.domain_extent, origin)


def file_digest(settings: Settings) -> str:
    with location(settings).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]


def _agreed(key: str, given: Any, found: Any, fallback: Any, hint: str, ignoring: str) -> Any:
    if given == AUTO:
        if not (found or fallback):
            raise SetupError(f"The file has no coordinates that give {key}, and the equation needs it. Set {key}.")
        return one_or_all(found or fallback)
    values = given if isinstance(given, list) else [given] * len(found or [0])
    for value in values:
        require_positive(key, value)
    if found and not all(math.isclose(a, b, rel_tol=AGREEMENT) for a, b in zip(values, found, strict=False)):
        raise SetupError(
            f"{key} is {given}, but the file's coordinates give {one_or_all(found)}. {hint}"
            f"Set {key}=auto to take the file's, or overrule them with {ignoring}."
        )
    return given


def parts(settings: Settings, file: DataFile) -> dict[str, tuple[range, range]]:
    """The trajectories and times of each split, cut to the sizes that the settings ask for."""
    data, result = settings["data"], {}
    for split, part in zip(
        SPLITS, readers.split(file.trajectories, file.times, data["split"], data["gap"]), strict=True
    ):
        sizes = []
        for key, available in zip(("trajectories", "snapshots"), map(len, part), strict=True):
            sizes.append(available if data[split][key] == AUTO else data[split][key])
            require_count(f"data.{split}.{key}", sizes[-1])
            if sizes[-1] > available:
                raise SetupError(
                    f"data.{split}.{key} is {sizes[-1]}, but this part of the file has {available}. "
                    "Set it to auto, or change data.split."
                )
        result[split] = part[0][: sizes[0]], part[1][: sizes[1]]
    return result


def settle_splits(settings: Settings, file: DataFile, digest: str) -> None:
    """Fills in the fine grid, the size of each split, and the file's digest, by which runs and the cache know it."""
    data = settings["data"]
    if data["digest"] not in (None, digest):  # a stored run, whose sizes are those of another file
        data |= {split: dict.fromkeys(data[split], AUTO) for split in SPLITS}
    fine = {"cells": one_or_all(file.shape), "domain_extent": settings["pde"]["domain_extent"]}
    data |= {"path": str(location(settings)), "digest": digest, "fine": fine}
    for split, (trajectories, times) in parts(settings, file).items():
        data[split] = {"trajectories": len(trajectories), "snapshots": len(times)}
    if not file.derivative_names:
        settings["training"]["labels"] = "finite_difference"


def read(settings: Settings, split: str, shifts: tuple[int, ...]) -> Trajectories:
    """One split on the coarse grid, once for each shift of the fine field."""
    data, coarsen, shape = settings["data"], build.coarsening(settings), build.grid(settings["pde"]).shape

    def observe(shift: int, u: Tensor) -> Tensor:
        return coarsen(u.roll(shift, -1) if shift else u, shape)

    with open_file(settings) as file, progress_bar(f"Reading {split} data") as report:
        part, dtype = parts(settings, file)[split], build.dtype(data["dtype"], "data.dtype")
        first, *rest = (file.load(*part, data["dt"], partial(observe, shift), dtype, report) for shift in shifts)
    names = [name for name in ("snapshots", "start_times", "derivatives") if rest and getattr(first, name) is not None]
    joined: dict[str, Any] = {name: torch.cat([getattr(view, name) for view in (first, *rest)]) for name in names}
    return replace(first, **joined)
