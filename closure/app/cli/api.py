"""The commands as functions, for notebooks. Settings have the keys of the command line, and Python values."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import closure
from closure.app.cli.commands import new_folder
from closure.app.config import stored
from closure.app.config.arguments import config_folder, parse, quoted
from closure.app.config.choices import require_effect
from closure.app.config.composition import Composer
from closure.app.config.messages import explaining
from closure.app.config.request import requested
from closure.app.config.schema import Config, Resolved
from closure.app.resolve.file import inspection
from closure.app.run.folder import RunFolder
from closure.app.run.job import run_job
from closure.app.run.trained import TrainedModel
from closure.errors import SetupError
from closure.reporting.progress import printing_log
from closure.reporting.run_summary import print_summary


def train(
    settings: Mapping[str, Any], folder: str | Path | None = None, config_dir: str | Path | None = None
) -> TrainedModel:
    """`closure train`, into `folder` or a new one under outputs/. A class may be the value of a `_target_`."""
    config = _composed(settings, config_dir)
    path = Path(config.resume or folder or settings.get("hydra.run.dir") or new_folder(config)).expanduser()
    with printing_log():
        print_summary(run_job(config, path, reuse=bool(config.resume)), path)
    run = stored.read(path)
    # With the run's own copy of the code, which later edits in a notebook leave alone.
    context = replace(config.context, code=config.context.code.as_kept_in(path / stored.CODE), basis=run.context.basis)
    values = run.replacing({"data.cache_dir": config.data.cache_dir}).plain()
    return TrainedModel(Resolved.of(values, context), RunFolder(path))


def inspect(path: str | Path, settings: Mapping[str, Any] | None = None, config_dir: str | Path | None = None) -> None:
    """`closure inspect`: prints what is inferred from the file."""
    for line in inspection(_composed({"+experiment": "own_data", "data.path": path, **(settings or {})}, config_dir)):
        print(line)


def _composed(settings: Mapping[str, Any], config_dir: str | Path | None) -> Config:
    objects: dict[str, Any] = {}
    if callable(settings.get("network")):  # in place of a config, whose keys it would not take
        rest = {key: value for key, value in settings.items() if key != "network"}
        settings = {"~network": None, "+network._target_": settings["network"]} | rest
    with explaining():
        arguments = parse(key if key == "~network" else f"{key}={_text(x, objects)}" for key, x in settings.items())
        folder, _ = config_folder([f"--config-dir={config_dir}"] if config_dir else [])
        config = requested(Composer(folder, objects), arguments).config
    require_effect(arguments, [config])
    return config


def _text(value: Any, objects: dict[str, Any]) -> str:
    """In Hydra's grammar. A class or function stands as its name, under which it joins the `objects`."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return f"[{','.join(_text(item, objects) for item in value)}]"
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{_text(item, objects)}" for key, item in value.items()) + "}"
    if not callable(value):
        return "null" if value is None else quoted(value) if isinstance(value, str | Path) else str(value)
    if not (name := getattr(value, "__qualname__", None)):
        raise SetupError(
            f"Give the class {type(value).__name__} itself, and not an instance of it: a run builds its own, for its "
            'grid and seed. Its arguments are further settings, such as "+network.features": 16.'
        )
    name = f"closure.{name}" if getattr(closure, name, None) is value else f"{value.__module__}.{name}"
    objects[name] = value
    return quoted(name)
