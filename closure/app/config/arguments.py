"""Command-line overrides in Hydra's grammar."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import OverrideParseException

from closure.errors import SetupError

PATH_KEYS = (
    *("data.path", "data.cache_dir", "code_dir", "run", "init", "resume", "weights"),
    *("hydra.run.dir", "hydra.sweep.dir"),
)
# These do not change what a run computes, so they may differ when it goes on.
INCIDENTAL_KEYS = (
    *("resume", "device", "trust_code", "code_dir", "data.cache_dir"),
    *("checkpoint_seconds", "figures", "forecasts", "tensorboard"),
)


class Argument(NamedTuple):
    text: str
    key: str
    value: Any  # of a sweep, the text of each value
    swept: bool


def parse(texts: Iterable[str]) -> list[Argument]:
    return [_parsed(_with_quoted_path(text)) for text in texts]


def _parsed(text: str) -> Argument:
    (override,) = OverridesParser.create().parse_overrides([text])
    value = list(override.sweep_string_iterator()) if override.is_discrete_sweep() and "glob(" not in text else None
    return Argument(text, override.key_or_group, value or override.value(), override.is_sweep_override())


def _with_quoted_path(text: str) -> str:
    """Quotes a path that Hydra's grammar would refuse, or would read as a sweep or a number."""
    key, _, value = text.partition("=")
    if key not in (*PATH_KEYS, "table", "output") or not value:
        return text
    try:
        is_misread = not isinstance(_parsed(text).value, str | None) and Path(value).exists()
    except OverrideParseException:
        is_misread = value[0] not in "\"'"
    return f"{key}={quoted(value)}" if is_misread else text


def quoted(text: object) -> str:
    """Text that stays text in Hydra's grammar."""
    return '"' + re.sub(r'(\\*)("|$)', lambda found: found[1] * 2 + '\\"' * bool(found[2]), str(text)) + '"'


def override(key: str, value: object) -> str:
    """key=value, quoted for Hydra's grammar and for the shell, so that it can be pasted."""
    # Bare text could also be read as a number, a boolean or null.
    is_plain = re.fullmatch(r"[\w.-]*/[\w./-]*", str(value), re.ASCII)
    return shlex.quote(f"{key}={value if is_plain else quoted(value)}")


def config_folder(texts: list[str]) -> tuple[Path | None, list[str]]:
    """The folder that --config-dir names, and the other arguments."""
    for index, text in enumerate(texts):
        flag, equals, value = text.partition("=")
        if flag in ("--config-dir", "-cd"):
            folder = Path(value if equals else "".join(texts[index + 1 : index + 2])).expanduser().absolute()
            if not folder.is_dir():
                raise SetupError(f"--config-dir names {folder}, which is not a folder.")
            return folder, texts[:index] + texts[index + (1 if equals else 2) :]
    return None, texts


def code_folder(given: object) -> Path:
    if not (folder := Path(str(given)).expanduser().resolve()).is_dir():
        raise SetupError(f"code_dir names {folder}, which is not a folder. Give the folder of your modules.")
    return folder
