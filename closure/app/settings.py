"""Configs as plain dictionaries: where the shipped ones are, and how objects are made from them."""

import copy
import difflib
import inspect
import math
import pkgutil
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, cast

import numpy as np
import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from pydantic import TypeAdapter, ValidationError

from closure.app import CONFIG_DIR
from closure.errors import SetupError

Settings = dict[str, Any]
AUTO = "auto"  # a value that `settle` fills in
SPLITS = ("train", "validation", "test")

# The keys in these sections are those of the class that their _target_ names, or the user's own.
OPEN_SECTIONS = ("pde", "network", "data.fine", "data.initial_condition", "training.stages", "layers")


def one_or_all(values: Sequence[Any]) -> Any:
    """As a config gives a number for each axis."""
    return values[0] if len(values) == 1 else list(values)


def _same_spacing(cells: Any, extent: Any, new_extent: Any, coarse_cells: Any, least: int = 1) -> Any:
    """Fine cells for a domain of another length: as small as before, and a whole number of them in each coarse one."""
    try:
        columns = np.broadcast_arrays(*(np.array(x, float, ndmin=1) for x in (cells, extent, new_extent, coarse_cells)))
        counts = [
            int(n) if new == old or n * new / old < least else int(coarse * math.ceil(n * new / old / coarse - 1e-9))
            for n, old, new, coarse in zip(*(column.tolist() for column in columns), strict=True)
        ]
    except (ValueError, TypeError, ArithmeticError):  # the grid is refused later, with a better message
        return cells
    return one_or_all(counts)


OmegaConf.register_new_resolver("same_spacing", _same_spacing, replace=True)


def resolve(config: DictConfig) -> Settings:
    """The config as plain values, after checking that every key means something."""
    try:
        settings = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except MissingMandatoryValue as error:
        raise SetupError(f"The setting {error.full_key} has no value. Give one with {error.full_key}=VALUE.") from None
    except OmegaConfBaseException as error:
        raise SetupError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
    assert isinstance(settings, dict)
    _check_keys(settings, _root_defaults(), "")
    # A network may ask for a scale under another name, and must still get it once that is measured.
    for key, value in cast(Settings, OmegaConf.to_container(config.network)).items():
        if settings["network"][key] == AUTO and (asked := re.fullmatch(r"\$\{scaling\.(\w+)}", str(value))):
            settings["network"][key] = AUTO if asked[1] == key else f"{AUTO} {asked[1]}"
    return settings  # type: ignore[return-value]


@cache
def _root_defaults() -> Settings:
    defaults = yaml.safe_load((CONFIG_DIR / "config.yaml").read_bytes())
    return {key: value for key, value in defaults.items() if key not in ("defaults", "hydra")}


def _check_keys(settings: Any, known: Settings, prefix: str) -> None:
    if not isinstance(settings, dict):
        raise SetupError(f"{prefix[:-1]} is a section with the keys {', '.join(known)}, not the value {settings!r}.")
    if absent := [key for key in known if key not in settings]:
        raise SetupError(f"The setting {prefix}{absent[0]} is missing. Give it a value, or null, and do not delete it.")
    for key, value in settings.items():
        if key not in known:
            raise SetupError(f"There is no setting {prefix}{key}.{suggestion(str(key), known, prefix)}")
        if isinstance(known[key], dict) and f"{prefix}{key}" not in OPEN_SECTIONS:
            _check_keys(value, known[key], f"{prefix}{key}.")
        elif isinstance(known[key], dict) and not isinstance(value, dict | None if key == "stages" else dict):
            raise SetupError(f"{prefix}{key} is a section, not the value {value!r}.")


def completed(stored: Settings) -> Settings:
    """A stored run's settings, checked, with the defaults of any that were added since it was made."""

    def merged(defaults: Any, given: Any) -> Any:
        if not (isinstance(defaults, dict) and isinstance(given, dict)):
            return given
        return copy.deepcopy(defaults) | {key: merged(defaults.get(key), value) for key, value in given.items()}

    # Release 0.1 took every coarse grid to begin at 0.
    settings = merged(merged(_root_defaults(), {"data": {"locate": False}}), stored)
    _check_keys(settings, _root_defaults(), "")
    return settings


def known_keys(settings: Settings | None = None, prefix: str = "") -> Iterator[str]:
    for key, value in (_root_defaults() if settings is None else settings).items():
        yield prefix + key
        if isinstance(value, dict):
            yield from known_keys(value, f"{prefix}{key}.")


def suggestion(word: str, candidates: Iterable[str], prefix: str = "") -> str:
    close = difflib.get_close_matches(word, list(candidates), 1)
    return f" Did you mean {prefix}{close[0]}?" if close else ""


def lookup(settings: Settings, dotted_key: str) -> Any:
    """The value at a key such as "training.unroll", or None."""
    value: Any = settings
    for key in dotted_key.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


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


def call(name: str, function: Callable[..., Any], options: Settings, **context: Any) -> Any:
    """function(**options) for the config section `name`, with those of `context` that the function takes."""
    signature = inspect.signature(function)
    takes_any = any(parameter.kind == parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    for key in options:
        if key not in signature.parameters and not takes_any:
            raise SetupError(f"There is no setting {name}.{key}.{suggestion(key, signature.parameters, f'{name}.')}")
    arguments = {key: value for key, value in context.items() if key in signature.parameters} | options
    for key, value in options.items():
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


def target(name: str, spec: Settings) -> Callable[..., Any]:
    """The class or function that the section's `_target_` names."""
    try:
        return pkgutil.resolve_name(str(spec.get("_target_")))
    except (ImportError, ValueError, AttributeError) as error:
        raise SetupError(
            f"{name}._target_={spec.get('_target_')} cannot be imported: {error}. It is MODULE.CLASS, and the module "
            "must be installed, or lie in the working folder or in code_dir=DIR."
        ) from None


def instantiate(name: str, spec: Settings, **context: Any) -> Any:
    """The object that the section's `_target_` names, given its other keys."""
    return call(name, target(name, spec), {key: value for key, value in spec.items() if key != "_target_"}, **context)
