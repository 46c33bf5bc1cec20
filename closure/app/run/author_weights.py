"""The weights that Melchers published with the thesis, as .jld2 files."""

from pathlib import Path
from typing import Any

import h5py
import torch
import yaml
from torch import Tensor

from closure.app import CONFIG_DIR
from closure.app.config.schema import Resolved, Settings
from closure.errors import SetupError
from closure.keys import Plain, lookup
from closure.models import Model

SOURCE = "trained-params/ of https://github.com/HugoMelchers/neural-closure-models"


def entry_for(settings: Settings[Any]) -> Plain | None:
    """The catalogue's entry for this model and training procedure."""
    values = settings.plain()

    def matches(item: Plain) -> bool:
        return all(lookup(values, key) == value for key, value in item["when"].items())

    groups = filter(matches, yaml.safe_load((CONFIG_DIR / "author_weights.yaml").read_bytes()))
    return next((group | entry for group in groups for entry in filter(matches, group["entries"])), None)


def read_vector(folder: Path, entry: dict[str, Any]) -> Tensor:
    path = folder.expanduser() / entry["file"]
    try:
        with h5py.File(path, "r", locking=False) as file:
            vector = file[entry["dataset"]][tuple(entry["index"])]
            return torch.from_numpy(file[vector][()] if isinstance(vector, h5py.Reference) else vector)
    except (OSError, KeyError, IndexError) as error:
        problem = "is damaged" if path.exists() else "does not exist"
        raise SetupError(f"{path} {problem}. weights= must name a copy of {SOURCE}.") from error


def load_into(model: Model, settings: Resolved) -> None:
    if not (entry := entry_for(settings)):
        raise SetupError(
            "The author published no weights for this combination of model, network and training. "
            "docs/thesis.md lists those that exist; leave out weights= to train."
        )
    vector, parameters = read_vector(Path(str(settings.weights)), entry), list(model.parameters())
    sizes = [parameter.numel() for parameter in parameters]
    if sum(sizes) != len(vector):
        raise SetupError(f"The author's network has {len(vector)} parameters, and this one {sum(sizes)}.")
    with torch.no_grad():
        for parameter, values in zip(parameters, vector.split(sizes), strict=True):
            # Flux convolves where torch correlates, so each kernel is reversed.
            parameter.copy_(values.view_as(parameter).flip(-1) if parameter.ndim > 1 else values)
