"""Notices the files that the user's modules open."""

import os
import sys
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from closure.user_code.importing import is_installed

_OPENED: dict[str, set[Path]] = {}  # by the package in which an importer puts its modules


def files_opened_by(package: str) -> set[Path]:
    """The set grows from now on. Libraries written in C, such as HDF5, open files unseen."""
    _listen()
    return _OPENED.setdefault(package, set())


@cache
def _listen() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not isinstance(arguments[0], str | os.PathLike) or arguments[2] & (os.O_WRONLY | os.O_RDWR):
        return
    path = Path(arguments[0]).absolute()
    frame: FrameType | None = None if path.suffix in (".py", ".pyc") or is_installed(path) else sys._getframe(1)
    while frame and frame.f_code.co_name != "_find_and_load":  # what an import reads is not the importer's
        if (files := _OPENED.get(str(frame.f_globals.get("__name__")).partition(".")[0])) is not None:
            return files.add(Path(os.path.normpath(path)))
        frame = frame.f_back
