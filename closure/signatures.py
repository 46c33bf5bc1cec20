"""The arguments that a user's class or function takes."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any


def signature(function: Callable[..., Any]) -> inspect.Signature:
    """An annotation may name what is imported for type checkers alone, or what is defined further down."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)
