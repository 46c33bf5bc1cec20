"""How a loop is run, and the words that say why it is not run in the kernels."""

import sys
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Literal, NamedTuple

from torch import nn

Tier = Literal["kernels", "torch.compile", "plain"]
FASTEST_FIRST: tuple[Tier, ...] = ("kernels", "torch.compile", "plain")
_LIBRARIES = frozenset({"torch", "numpy", "scipy", "numba", *sys.stdlib_module_names})


@dataclass(frozen=True)
class Route:
    """`reason` says why the `tier` is not "kernels"."""

    tier: Tier
    reason: str | None = None


KERNELS = Route("kernels")


def author_of(module_name: str | None) -> Literal["accelerator", "closure", "library", "user"]:
    name = module_name or ""
    if name.startswith(("closure.acceleration", "closure.loops")):
        return "accelerator"
    package = name.partition(".")[0]
    return "closure" if package == "closure" else "library" if package in _LIBRARIES else "user"


class Place(NamedTuple):
    """The innermost layer and the innermost line of the user's that were running."""

    layer: nn.Module | None = None
    file: str | None = None
    line: int = 0

    @staticmethod
    def of(owner: object) -> Place:
        return Place(owner if isinstance(owner, nn.Module) else None)

    @staticmethod
    def here() -> Place:
        layer, file, line = None, None, 0
        frame: FrameType | None = sys._getframe(1)
        while frame and frame.f_code.co_name != "_call_watched" and (layer is None or file is None):
            if layer is None and frame.f_code is nn.Module._call_impl.__code__:
                layer = frame.f_locals["self"]
            elif file is None and author_of(frame.f_globals.get("__name__")) == "user":
                file, line = frame.f_code.co_filename, frame.f_lineno
            frame = frame.f_back
        return Place(layer, file, line)

    def describe(self, layers: list[nn.Module]) -> str:
        """`layers` are those in which to look for this one's path, outermost first."""
        words, layer = [], self.layer
        if layer is None and not self.file:  # the user's outermost layer is the best guess
            layer = next((x for x in layers if author_of(type(x).__module__) == "user"), None)
        if layer is not None:
            paths = (path for root in layers for path, other in root.named_modules() if other is layer)
            path, kind = next(paths, ""), type(layer).__name__
            words.append(f"{path} ({kind})" if path else kind)
        if self.file:
            words.append(f"{Path(self.file).name} line {self.line}")
        return " at ".join(words) or "The step"


class Declined(Exception):
    """The step cannot be replaced by a recording of it. `cause` follows the place in a sentence."""

    def __init__(self, cause: str, remedy: str, place: Place | None = None) -> None:
        super().__init__(cause)
        self.cause, self.remedy, self.place = cause, remedy, place

    def explain(self, layers: list[nn.Module]) -> str:
        place = (self.place or Place()).describe(layers)
        return f"{place} {self.cause}. To run in the fast kernels, {self.remedy}."


class Unsupported(Declined):
    """The recording is sound, but the kernels lack one of its operations. `torch.compile` may have it."""

    def __init__(self, operation: str, place: Place | None = None) -> None:
        remedy = "write it with the operations that docs/architecture.md lists"
        super().__init__(f"uses {operation}, which the kernels do not have", remedy, place)


class TooCostly(Declined):
    """The kernels would need too much memory, or more time than plain PyTorch."""


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:120]}"
