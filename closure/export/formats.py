"""The formats, and the choice of one by a file's name."""

import mmap
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from closure.errors import SetupError, require_choice, require_count
from closure.export import netcdf_weights, onnx_model, torch_program, torchscript
from closure.export.parts import Run
from closure.export.payload import DESCRIPTION, Payload


@dataclass(frozen=True)
class Format:
    name: str
    convert: Callable[[Payload], tuple[bytes, Run]]  # gives a file's content, and a way to run that content
    default_part: str = "closure"
    tolerance: float = 1e-5  # as a share of the output's size
    is_program: bool = True
    has_double_networks: bool = True
    packages: tuple[str, ...] = ()
    remedy: str = ""  # for a model that it cannot hold

    def checked_part(self, part: str | None, batch: int | None) -> str:
        require_choice("part", part := self.default_part if part is None else part, "step", "closure")
        if batch is not None:
            require_count("batch", batch)
        if not self.is_program and (part == "step" or batch):
            raise SetupError(
                "A .nc file holds the network's weights, and no program. Leave out part=step and batch, or choose a "
                "name that ends in .pt2, .pt or .onnx."
            )
        return part


FORMATS = {
    ".pt2": Format("torch.export", torch_program.convert, default_part="step"),
    ".pt": Format("TorchScript", torchscript.convert),
    # ONNX Runtime's Fourier transforms keep a digit less than PyTorch's.
    ".onnx": Format(
        "ONNX",
        onnx_model.convert,
        tolerance=1e-4,
        has_double_networks=False,
        packages=onnx_model.PACKAGES,
        remedy=" TorchScript has more operations: choose a name that ends in .pt.",
    ),
    ".nc": Format("NetCDF", netcdf_weights.convert, is_program=False),
}


def format_of(path: Path) -> Format:
    """It also refuses what would fail, or destroy a file, only after the work of converting."""
    if not (chosen := FORMATS.get(path.suffix)):
        choices = ", ".join(f"{suffix} ({x.name})" for suffix, x in FORMATS.items())
        raise SetupError(f"The name {path.name} does not say which format to write. End it in one of {choices}.")
    if missing := [name for name in chosen.packages if not find_spec(name)]:
        raise SetupError(f"ONNX export needs {', '.join(missing)}: pip install 'neural-closure[onnx]'")
    if not path.parent.is_dir():
        raise SetupError(f"There is no folder {path.parent}. Make it, or choose another.")
    if path.exists() and not _is_replaceable(path):
        raise SetupError(f"{path} exists and is no exported model, so it is not replaced. Choose another name.")
    return chosen


def _is_replaceable(path: Path) -> bool:
    """A run's checkpoints also end in .pt, and its data may end in .nc."""
    if not path.is_file() or not path.stat().st_size:
        return path.is_file()
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(DESCRIPTION.encode()) >= 0
