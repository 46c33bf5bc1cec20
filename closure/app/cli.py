"""The `closure` command: turns arguments into configs with Hydra, and errors into messages."""

import os
import re
import secrets
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

import closure
from closure.app import commands
from closure.app.run_folder import RunFolder
from closure.app.settings import CONFIG_DIR, known_keys, suggestion
from closure.errors import SetupError

COMMANDS = {"train": commands.train, "evaluate": commands.evaluate, "generate": commands.generate}
USAGE = """usage: closure COMMAND [key=value ...]

  train      train a closure and evaluate it:  closure train +experiment=ks_dto
  evaluate   evaluate a run again:             closure evaluate run=RUN_DIR solver=etdrk2
  generate   only generate the data:           closure generate +experiment=ks_dto

closure COMMAND --help lists the experiments and settings."""
# What may differ when a run goes on. Anything else would make it another run.
RESUME_KEYS = ("resume", "device", "trust_code", "data.cache_dir", "checkpoint_seconds")
SWAPPABLE_GROUPS = ("solver", "gradient")


def main(arguments: Sequence[str] | None = None) -> None:
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help", "--version"):
        print(closure.__version__ if name == "--version" else USAGE)
        return
    # Idle threads otherwise spin for milliseconds, which slows jobs that share cores tenfold.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    try:
        if name == "reproduce":
            from closure.app.reproduce import request

            wanted = request.read(rest)
            from closure.app.reproduce.command import reproduce

            sys.exit(0 if reproduce(wanted) else 1)
        if name not in COMMANDS:
            raise SetupError(f"There is no command {name!r}.{suggestion(name, COMMANDS)}\n\n{USAGE}")
        _launch(name, rest)
    except KeyboardInterrupt:
        sys.exit(130)
    except (SetupError, HydraException, OmegaConfBaseException, YAMLError, OSError, MemoryError) as error:
        print(f"error: {_explain(error)}", file=sys.stderr)
        sys.exit(2)


def _launch(name: str, arguments: list[str]) -> None:
    overrides = OverridesParser.create().parse_overrides([a for a in arguments if "=" in a and a[0] != "-"])
    given = {override.key_or_group: override.value() for override in overrides}
    config_name = "config"
    if stored := given.get("resume") or given.get("run"):
        if "resume" in given and (extra := set(given) - set(RESUME_KEYS)):
            raise SetupError(f"resume= continues a run with its own settings, so leave out {', '.join(sorted(extra))}.")
        config_name = _register_stored_config(RunFolder(str(stored)), given.get("trust_code") is True)
    OmegaConf.register_new_resolver("unique", lambda: secrets.token_hex(2), use_cache=True, replace=True)
    # Hydra then raises errors instead of printing them in its own way.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    sys.argv = [f"closure {name}", *arguments]
    hydra.main(str(CONFIG_DIR), config_name, version_base="1.3")(COMMANDS[name])()


def _register_stored_config(folder: RunFolder, trust_code: bool) -> str:
    """Makes a run's settings the base that the command line overrides."""
    settings = folder.settings(trust_code) | {"trust_code": False}
    defaults = [
        "launch",
        "_self_",
        *({group: None} for group in SWAPPABLE_GROUPS),
        {"override hydra/job_logging": "stdout"},
    ]
    ConfigStore.instance().store("stored", {"defaults": defaults, **settings})
    return "stored"


class RemoveUnusedFolder(Callback):
    """Hydra makes a run's folder before the job starts, also for a job that is refused or writes nothing."""

    def on_job_end(self, config: DictConfig, job_return: Any, **_: Any) -> None:
        with suppress(OSError):
            Path(config.hydra.runtime.output_dir).rmdir()


def _explain(error: BaseException) -> str:
    text = str(error).strip()
    if isinstance(error, OverrideParseException):
        key = error.override.partition("=")[0]
        return (
            f"Cannot read the argument {error.override!r}. Arguments are key=value, and a value with spaces, "
            f"commas, brackets, accents or = needs two layers of quotes: '{key}=\"the value\"'"
        )
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        return f"There is no {group} called {name}.{suggestion(name, error.options)} Choose from: {', '.join(error.options)}."
    if match := re.match(r"Could not override '([^']+)'", text):
        if match[1] == "experiment":
            return "Choose an experiment with a plus sign: +experiment=NAME."
        hint = suggestion(match[1], known_keys()) or " --help lists the settings."
        return f"There is no setting {match[1]} in this config.{hint}"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else f"{error.strerror}."
    cause = f" {str(error.__cause__).splitlines()[0]}" if isinstance(error, HydraException) and error.__cause__ else ""
    return (text or "Out of memory.") + cause
