"""The errors that a user can cause and mend, in words. Any other is a fault of ours, and keeps its traceback."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError

from closure.app.config.schema import OF_A_CLASS, Config
from closure.app.config.section import described
from closure.errors import SetupError
from closure.keys import suggestion


@contextmanager
def explaining(ending: str = "") -> Iterator[None]:
    try:
        yield
    except (SetupError, HydraException, OmegaConfBaseException, YAMLError, OSError, MemoryError) as error:
        raise SetupError(_explain(error) + ending) from None


def _explain(error: BaseException) -> str:
    text = str(error).strip()
    if isinstance(error, OverrideParseException):
        key = error.override.partition("=")[0]
        return (
            f"Cannot read the argument {error.override!r}. Arguments are key=value, and a value with spaces, "
            f"commas, brackets, accents or = needs two layers of quotes: '{key}=\"the value\"'"
        )
    if isinstance(error, MissingMandatoryValue):
        return f"The setting {error.full_key} has no value. Give one with {error.full_key}=VALUE."
    if isinstance(error, OmegaConfBaseException):
        return f"{error.full_key}: {text.splitlines()[0]}"
    if isinstance(error, MissingConfigException):
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        if name.startswith("submitit_"):
            return "This launcher needs submitit: pip install hydra-submitit-launcher"
        if group.startswith("recipe/") and name == "thesis":
            return "The thesis has no recipe for this experiment or equation. Leave out protocol=thesis."
        if error.options:
            hint = suggestion(name, error.options) or " A config of your own needs --config-dir DIR."
            return f"There is no {group} called {name}.{hint} Choose from: {', '.join(error.options)}."
    if match := re.match(r"Could not override '([^']+)'", text):
        if match[1] == "experiment":
            return "Choose an experiment with a plus sign: +experiment=NAME."
        if match[1].startswith(("training.stages.", "layers")) or match[1] in described(Config):
            return f"{match[1]} is not set in this config. Add it with a plus sign: +{match[1]}=VALUE."
        hint = suggestion(match[1], described(Config))
        if match[1].startswith(OF_A_CLASS):
            hint += f" If its class takes that argument, add it with a plus sign: +{match[1]}=VALUE."
        return f"There is no setting {match[1]} in this config.{hint or ' --help lists the settings.'}"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else f"{error.strerror}."
    cause = f" {str(error.__cause__).splitlines()[0]}" if isinstance(error, HydraException) and error.__cause__ else ""
    return (text or "Out of memory.") + cause
