"""The error that users are meant to read."""

import math


class SetupError(ValueError):
    """A request that cannot work. The message names the cause and the remedy."""


def require_positive(name: str, value: float) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
        raise SetupError(f"{name} must be a positive number, not {value!r}.")


def require_range(name: str, value: float, low: float = 0, high: float = math.inf) -> None:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not is_number or not math.isfinite(value) or not low <= value <= high:
        bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise SetupError(f"{name} must be a number {bounds}, not {value!r}.")


def require_count(name: str, value: int, minimum: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or value < minimum:
        raise SetupError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")


def require_choice(name: str, value: object, *choices: object) -> None:
    if value not in choices:
        raise SetupError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}.")
