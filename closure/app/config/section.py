"""What all sections of the settings share: they are frozen, read by dotted keys, and explain their mistakes."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from closure.errors import SetupError

Plain = dict[str, Any]
_KINDS = {"integer": "a whole number", "number": "a number", "string": "text", "boolean": "true or false"}
_KINDS |= {"array": "a list", "object": "a section of keys", "null": "null"}
_BOUNDS = {"minimum": "of at least", "exclusiveMinimum": "above", "maximum": "and at most"}


def key(default: Any, meaning: str) -> Any:
    """A default of `...` means that there is none."""
    return Field(default, description=meaning)


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,
        ser_json_inf_nan="constants",
        defer_build=True,
        validate_default=True,
        arbitrary_types_allowed=True,
    )

    @classmethod
    def checked(cls, values: Any) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise SetupError(_explain(cls, error.errors()[0])) from None

    def plain(self, **options: Any) -> Plain:
        return self.model_dump(mode="json", by_alias=True, **options)


def lookup(values: Any, dotted_key: str) -> Any:
    """The value at a key such as "training.unroll", or None."""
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


@cache
def described(kind: type[Section]) -> dict[str, Plain]:
    """The JSON schema of each key and each section, by its dotted key."""
    root = kind.model_json_schema()

    def within(section: Plain, prefix: str) -> Iterator[tuple[str, Plain]]:
        for name, node in section.get("properties", {}).items():
            node = root["$defs"][node["$ref"].rpartition("/")[2]] | node if "$ref" in node else node
            yield prefix + name, node
            yield from within(node, f"{prefix}{name}.")

    return dict(within(root, ""))


def allowed(node: Plain) -> str:
    """The values that a key takes, in words."""
    if "anyOf" in node:
        return " or ".join(dict.fromkeys(map(allowed, node["anyOf"])))
    if choices := node.get("enum") or ("const" in node and [node["const"]]):
        return "one of " * (len(choices) > 1) + ", ".join(str(choice).lower() for choice in choices)
    bounds = (f"{words} {node[name]:g}" for name, words in _BOUNDS.items() if name in node)
    return " ".join([_KINDS.get(node.get("type", ""), "anything"), *bounds])


def _explain(kind: type[Section], error: Mapping[str, Any]) -> str:
    keys, place = described(kind), [str(name) for name in error["loc"]]
    name = ".".join(place)
    if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"There is no setting {name}.{suggestion(name, keys)}"
    if error["type"] == "missing":
        return f"The setting {name} has no value. Give one with {name}=VALUE."
    # The place ends in the name of whichever alternative was tried.
    name = next((x for n in range(len(place), 0, -1) if (x := ".".join(place[:n])) in keys), name)
    expected = allowed(keys[name]) if name in keys else "a section of keys"
    return f"{name or 'The config'} must be {expected}, not {error['input']!r}."
