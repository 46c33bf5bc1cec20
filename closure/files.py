"""Writing files so that a kill or a full disk never leaves half of one."""

import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from closure.errors import SetupError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a temporary path, which takes the place of `path` once the block has succeeded.

    The caller must be the only writer of `path`. The fixed name lets a later write clear a killed one's remains.
    """
    partial = path.with_name(f".partial-{path.name}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    """Strict JSON: a number that is not finite becomes null."""
    write_text(path, json.dumps(_finite(content), indent=1, allow_nan=False) + "\n")


def _finite(content: Any) -> Any:
    if isinstance(content, dict):
        return {key: _finite(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_finite(value) for value in content]
    return None if isinstance(content, float) and not math.isfinite(content) else content


def require_format(path: Path, found: object, current: int) -> None:
    if found != current:
        raise SetupError(f"{path} has format {found}, but this version reads format {current}. Upgrade closure.")
