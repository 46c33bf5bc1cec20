"""Command-line overrides in Hydra's grammar, and the messages for those that cannot work."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from closure.app.settings import known_keys, suggestion
from closure.errors import SetupError

# Those that a user can cause and mend. Anything else is a fault of ours, and keeps its traceback.
USER_ERRORS = (SetupError, HydraException, OmegaConfBaseException, YAMLError, OSError, MemoryError)


class Argument(NamedTuple):
    text: str
    key: str
    value: Any  # of a sweep, the list of its values
    swept: bool


def parse(arguments: Iterable[str]) -> list[Argument]:
    parsed = []
    for override in OverridesParser.create().parse_overrides(list(arguments)):
        listable = override.is_discrete_sweep()
        value = list(override.sweep_iterator()) if listable else override.value()
        parsed.append(Argument(str(override.input_line), override.key_or_group, value, override.is_sweep_override()))
    return parsed


def explain(error: BaseException) -> str:
    text = str(error).strip()
    if isinstance(error, OverrideParseException):
        key = error.override.partition("=")[0]
        return (
            f"Cannot read the argument {error.override!r}. Arguments are key=value, and a value with spaces, "
            f"commas, brackets, accents or = needs two layers of quotes: '{key}=\"the value\"'"
        )
    if isinstance(error, MissingConfigException) and "/submitit_" in str(error.missing_cfg_file):
        return "This launcher needs submitit: pip install hydra-submitit-launcher"
    if isinstance(error, MissingConfigException) and re.fullmatch("recipe/.+/thesis", str(error.missing_cfg_file)):
        return "The thesis has no recipe for this experiment or equation. Leave out protocol=thesis."
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        hint = suggestion(name, error.options) or " A config of your own needs --config-dir DIR."
        return f"There is no {group} called {name}.{hint} Choose from: {', '.join(error.options)}."
    if match := re.match(r"Could not override '([^']+)'", text):
        if match[1] == "experiment":
            return "Choose an experiment with a plus sign: +experiment=NAME."
        hint = suggestion(match[1], known_keys()) or " --help lists the settings."
        return f"There is no setting {match[1]} in this config.{hint}"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else f"{error.strerror}."
    cause = f" {str(error.__cause__).splitlines()[0]}" if isinstance(error, HydraException) and error.__cause__ else ""
    return (text or "Out of memory.") + cause
