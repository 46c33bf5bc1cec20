"""Files of `torch.save`, through PyTorch's loader that builds only tensors, numbers and containers."""

import pickle
import warnings
import zipfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from closure.data.readers.catalogue import ArrayCatalogue, Index, Variable, in_memory
from closure.errors import SetupError


def catalogue(path: Path, stack: ExitStack) -> ArrayCatalogue:
    holds_objects = SetupError(
        f"{path} holds pickled objects other than tensors, such as NumPy arrays or a model, which could run code. "
        "Save a tensor, or a dict or list of tensors."
    )
    with zipfile.ZipFile(path) as archive:
        if any(name.endswith("/constants.pkl") for name in archive.namelist()):  # TorchScript
            raise holds_objects
        if member := archive.testzip():  # torch.load does not read the checksums
            raise zipfile.BadZipFile(f"wrong checksum of {member}")
    try:
        with warnings.catch_warnings(action="ignore"):
            saved = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError:
        raise holds_objects from None
    contents = ArrayCatalogue("PyTorch")
    _add(contents, "" if isinstance(saved, dict) else "array", saved)
    return contents


def _add(contents: ArrayCatalogue, name: str, value: Any) -> None:
    is_sequence = isinstance(value, list | tuple)
    if isinstance(value, Tensor):
        if value.layout == torch.strided and value.dtype != torch.bool and not value.is_nested:
            contents.variables[name] = Variable(tuple(value.shape), partial(_read, value.detach()))
    elif all(type(x) in (int, float) for x in (value if is_sequence else [value])):
        contents.variables[name] = in_memory(np.array(value))
    elif is_sequence or isinstance(value, dict):
        for key, entry in enumerate(value) if is_sequence else value.items():
            _add(contents, f"{name}/{key}".lstrip("/"), entry)


def _read(tensor: Tensor, index: Index) -> NDArray[Any]:
    part = tensor[index]
    is_narrow = part.is_floating_point() and part.element_size() < 4  # NumPy has no bfloat16
    return (part.float() if is_narrow else part).numpy(force=True)
