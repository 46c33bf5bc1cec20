"""Calls the class or function that a section names, with the section's keys."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from pydantic import TypeAdapter, ValidationError

from closure import signatures
from closure.app.config.schema import Call, Settings
from closure.errors import SetupError
from closure.keys import Plain, suggestion


@contextmanager
def section(name: str, keys: Iterable[str]) -> Iterator[None]:
    """Puts the name of a config section before library messages that start with one of its keys."""
    try:
        yield
    except SetupError as error:
        if str(error).split(" ", 1)[0] in keys:
            raise SetupError(f"{name}.{error}") from None
        raise


def _is_switch(parameter: inspect.Parameter) -> bool:
    is_bare = parameter.annotation is parameter.empty
    return parameter.annotation in (bool, "bool") or (is_bare and isinstance(parameter.default, bool))


def call(name: str, function: Callable[..., Any], options: Plain, **context: Any) -> Any:
    """function(**options) for the config section `name`, with those of `context` that the function takes."""
    signature = signatures.signature(function)
    takes_any = any(parameter.kind == parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    arguments = {key: value for key, value in context.items() if key in signature.parameters} | options
    for key, value in options.items():
        if key not in signature.parameters and not takes_any:
            inherited = f" If it is from another class's config, remove it with '~{name}.{key}'."
            raise SetupError(
                f"There is no setting {name}.{key}.{suggestion(key, signature.parameters, f'{name}.') or inherited}"
            )
        if key in signature.parameters and isinstance(value, str) and _is_switch(signature.parameters[key]):
            try:
                arguments[key] = TypeAdapter(bool).validate_python(value)  # any other text would count as true
            except ValidationError:
                raise SetupError(f"{name}.{key} must be true or false, not {value!r}.") from None
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise SetupError(f"The {name} section does not fit {function.__name__}: {error}.") from None
    with section(name, options):
        try:
            return function(**arguments)
        except (TypeError, ValueError) as error:
            # A user's own class keeps its traceback.
            if isinstance(error, SetupError) or not function.__module__.startswith("closure."):
                raise
            raise SetupError(f"A value in the {name} section has the wrong type: {error}.") from None


def target(settings: Settings[Any], spec: Call, name: str) -> Callable[..., Any]:
    try:
        return settings.context.code.find(str(spec.target))
    except (ImportError, ValueError, AttributeError) as error:
        reason = re.sub(r"\b_user\d+\.", "", str(error))  # the package that keeps the user's modules apart
        raise SetupError(
            f"{name}._target_={spec.target} cannot be imported: {reason}. It is MODULE.CLASS, and the module "
            "must be installed, or lie in the working folder or in code_dir=DIR."
        ) from None


def instantiate(settings: Settings[Any], spec: Call, name: str, **context: Any) -> Any:
    arguments = settings.context.code.redirected(spec.plain(exclude=set(type(spec).model_fields)))
    return call(name, target(settings, spec, name), arguments, **context)


def function(settings: Settings[Any], spec: Call, name: str, **context: Any) -> Callable[..., Any]:
    """An instance of the class that the section names, or else its function with the keys and the `context` bound."""
    if isinstance(named := target(settings, spec, name), type):
        return instantiate(settings, spec, name, **context)
    taken = signatures.signature(named).parameters.keys()
    if unknown := spec.arguments.keys() - taken:
        raise SetupError(f"There is no setting {name}.{min(unknown)}: {spec.target} takes no such argument.")
    given = {key: value for key, value in context.items() if key in taken}
    return partial(named, **given | settings.context.code.redirected(spec.arguments))
