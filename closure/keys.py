"""Nested dictionaries, read and changed by dotted keys such as "training.unroll"."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

Plain = dict[str, Any]


def lookup(values: Any, dotted_key: str) -> Any:
    """None if there is no such key."""
    for name in dotted_key.split("."):
        values = values.get(name) if isinstance(values, dict) else None
    return values


def changed(values: Plain, changes: Mapping[str, Any]) -> Plain:
    for dotted_key, value in changes.items():
        name, _, rest = dotted_key.partition(".")
        values = values | {name: changed(values.get(name, {}), {rest: value}) if rest else value}
    return values


def leaves(values: Any, prefix: str = "") -> Plain:
    """Each value by its dotted key."""
    if not (isinstance(values, dict) and values):
        return {prefix: values} if prefix else {}
    return {k: v for name, inner in values.items() for k, v in leaves(inner, f"{prefix}.{name}".lstrip(".")).items()}


def is_within(dotted_key: str, sections: Iterable[str]) -> bool:
    return any(f"{dotted_key}.".startswith(f"{section}.") for section in sections)


def suggestion(word: str, candidates: Iterable[str], prefix: str = "") -> str:
    close = difflib.get_close_matches(word, list(candidates), 1)
    return f" Did you mean {prefix}{close[0]}?" if close else ""
