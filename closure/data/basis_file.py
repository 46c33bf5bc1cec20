"""A basis as an HDF5 file, which other programs can read too."""

import hashlib
import io
from pathlib import Path

import h5py
import torch

from closure.basis import Basis
from closure.errors import SetupError
from closure.files import require_format, write_bytes

FORMAT = 1
ARRAYS = ("mean", "modes", "scale")


def basis_digest(basis: Basis) -> str:
    return hashlib.sha256(b"".join(getattr(basis, name).numpy().tobytes() for name in ARRAYS)).hexdigest()[:16]


def write_basis(path: Path, basis: Basis) -> None:
    with h5py.File(buffer := io.BytesIO(), "w") as file:
        file.attrs["format"] = FORMAT
        file.update({name: getattr(basis, name).numpy() for name in ARRAYS})
    write_bytes(path, buffer.getbuffer())


def read_basis(path: Path, digest: str) -> Basis:
    """Weights mean nothing with another basis than their own, so the file must have this `digest`."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            require_format(path, file.attrs["format"], FORMAT)
            basis = Basis(*(torch.from_numpy(file[name][()]) for name in ARRAYS))
        if basis_digest(basis) == digest:
            return basis
    except OSError, KeyError, RuntimeError, TypeError:
        pass
    raise SetupError(f"{path} is missing, damaged or of another run. Restore it, since the run's weights need it.")
