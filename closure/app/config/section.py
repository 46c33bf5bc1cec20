"""What all sections of the settings share: they are frozen, and they explain their mistakes."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from closure.errors import SetupError
from closure.keys import Plain, suggestion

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
