"""The settings that settle what a file leaves open."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from closure.data.readers.clock import SECONDS
from closure.errors import SetupError, require_choice


@dataclass(frozen=True)
class ReadOptions:
    """None means that it is inferred. docs/own-data.md describes each setting."""

    variable: str | Sequence[str] | None = None
    derivative: str | Sequence[str] | bool | None = None
    axes: Sequence[str] | None = None
    t: str | bool | None = None
    x: str | Sequence[str] | bool | None = None
    trajectories: Sequence[int] | None = None
    times: Sequence[int] | None = None
    endpoint: bool | int | None = None
    periodic: bool | None = None
    imaginary: str | None = None
    time_unit: str | None = None
    conditions: Sequence[str] | Mapping[str, Sequence[str]] | None = None  # their names, or the axes of each

    def __post_init__(self) -> None:
        if not (self.endpoint is None or (isinstance(self.endpoint, int) and self.endpoint >= 0)):
            raise SetupError(f"endpoint must be true, false or a number of repeated points, not {self.endpoint!r}.")
        if isinstance(self.conditions, Mapping) and not all(map(_lists_roles, self.conditions.values())):
            raise SetupError("conditions of a file are read, and not drawn. List them: 'data.conditions=[A,B]'.")
        require_choice("periodic", self.periodic, None, True)
        require_choice("imaginary", self.imaginary, None, "drop", "channel")
        require_choice("time_unit", self.time_unit, None, *SECONDS)

    def other_names(self) -> list[str]:
        """The variables that are named as something other than the field."""
        return [
            name for given in (self.t, self.x, self.derivative, list(self.conditions or ())) for name in as_names(given)
        ]


def _lists_roles(given: object) -> bool:
    return isinstance(given, list | tuple) and all(isinstance(role, str) for role in given)


def as_names(given: object) -> list[str]:
    if given is None or given is False:
        return []
    return [str(name).lstrip("/") for name in (given if isinstance(given, list | tuple) else [given])]
