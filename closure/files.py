"""Naming, stamping and writing files, so that a kill or a full disk never leaves half of one."""

import hashlib
import json
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from closure.errors import SetupError

JSON_FORMAT = 1


def digest(content: Any) -> str:
    """A short name for plain values. Integers are read as floats, so that 1 and 1.0 give the same one."""
    canonical = json.dumps(json.loads(json.dumps(content), parse_int=float), sort_keys=True)
    return hashlib.sha256(canonical.encode()).hexdigest()[:12]


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]


def plain_name(text: object) -> str:
    """A user's text as one short folder name."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", str(text))[:48] or "_"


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


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    """Libraries write to memory first, since a full disk is then an OSError and not a fault deep inside them."""
    with replacing(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_stamped(path: Path, content: dict[str, Any]) -> None:
    """Strict JSON with its format. A number that is not finite becomes null."""
    write_text(path, json.dumps(_finite({"format": JSON_FORMAT} | content), indent=1, allow_nan=False) + "\n")


def read_stamped(path: Path) -> dict[str, Any] | None:
    """None if there is no such file."""
    if not path.is_file():
        return None
    try:
        content = json.loads(path.read_bytes())
        found = content.get("format")
    except ValueError, AttributeError:
        raise SetupError(f"{path} is damaged. Delete it, and repeat the command that wrote it.") from None
    require_format(path, found, JSON_FORMAT)
    return content


def is_stamped(path: Path) -> bool:
    """Whether this package wrote the JSON file."""
    try:
        return read_stamped(path) is not None
    except SetupError:
        return False


def _finite(content: Any) -> Any:
    if isinstance(content, dict):
        return {key: _finite(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_finite(value) for value in content]
    return None if isinstance(content, float) and not math.isfinite(content) else content


def require_format(path: Path, found: object, current: int) -> None:
    if found != current:
        raise SetupError(f"{path} has format {found}, but this version reads format {current}. Upgrade closure.")
