"""The weights that Melchers published with the thesis, as .jld2 files."""

import copy
from pathlib import Path
from typing import Any

import h5py
import torch
import yaml
from torch import Tensor

from closure.app import CONFIG_DIR
from closure.app.settings import Settings, lookup
from closure.errors import SetupError
from closure.models import Model

SOURCE = "trained-params/ of https://github.com/HugoMelchers/neural-closure-models"


class NoPublishedWeights(SetupError):
    """The author published no weights for this model."""


def without_scaling(settings: Settings) -> Settings:
    """The settings with the thesis's own network, which neither shifts nor scales."""
    settings = copy.deepcopy(settings)
    settings["network"] |= {"input_shift": 0.0, "input_scale": 1.0, "output_scale": 1.0}
    return settings


def find(settings: Settings) -> dict[str, Any]:
    """The catalogue's entry for the model and training procedure of `settings`."""

    def matches(conditions: Settings) -> bool:
        return all(lookup(settings, key) == value for key, value in conditions.items())

    for group in yaml.safe_load((CONFIG_DIR / "author_weights.yaml").read_bytes()):
        for entry in group["entries"] if matches(group["when"]) else ():
            if matches(entry["when"]):
                return group | entry
    raise NoPublishedWeights(
        "The author published no weights for this combination of model, network and training. "
        "docs/thesis.md lists those that exist; leave out weights= to train."
    )


def exist(settings: Settings) -> bool:
    try:
        find(settings)
    except NoPublishedWeights:
        return False
    return True


def read_vector(folder: Path, entry: dict[str, Any]) -> Tensor:
    path = folder.expanduser() / entry["file"]
    try:
        with h5py.File(path, "r", locking=False) as file:
            vector = file[entry["dataset"]][tuple(entry["index"])]
            return torch.from_numpy(file[vector][()] if isinstance(vector, h5py.Reference) else vector)
    except (OSError, KeyError, IndexError) as error:
        problem = "is damaged" if path.exists() else "does not exist"
        raise SetupError(f"{path} {problem}. weights= must name a copy of {SOURCE}.") from error


def load_into(model: Model, settings: Settings) -> None:
    vector, parameters = read_vector(Path(str(settings["weights"])), find(settings)), list(model.parameters())
    sizes = [parameter.numel() for parameter in parameters]
    if sum(sizes) != len(vector):
        raise NoPublishedWeights(f"The author's network has {len(vector)} parameters, and this one {sum(sizes)}.")
    with torch.no_grad():
        for parameter, values in zip(parameters, vector.split(sizes), strict=True):
            # Flux convolves where torch correlates, so each kernel is reversed.
            parameter.copy_(values.view_as(parameter).flip(-1) if parameter.ndim > 1 else values)
