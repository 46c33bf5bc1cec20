"""The commands as functions, for notebooks. Settings have the keys of the command line, and Python values."""

import logging
import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from closure.app.arguments import USER_ERRORS, explain
from closure.app.composing import composed, quoted
from closure.app.identity import plain_name
from closure.app.inspection import inspection
from closure.app.jobs import run_job
from closure.app.settings import Settings
from closure.app.summary import print_summary
from closure.app.trained import TrainedModel, load
from closure.errors import SetupError


def train(
    settings: Mapping[str, Any], folder: str | Path | None = None, config_dir: str | Path | None = None
) -> TrainedModel:
    """`closure train`, into `folder` or a new one under outputs/. A class may be the value of a `_target_`."""
    config = _composed(settings, config_dir)
    name = f"{plain_name(config['name'])}/{datetime.now():%Y-%m-%d_%H-%M-%S}_{secrets.token_hex(2)}"
    path = Path(folder).expanduser() if folder else Path("outputs", name)
    with _printing_progress():
        print_summary(run_job(config, path), path)
    return load(path, trust_code=True)


def inspect(path: str | Path, settings: Mapping[str, Any] | None = None, config_dir: str | Path | None = None) -> None:
    """`closure inspect`: prints what is inferred from the file."""
    for line in inspection(_composed({"+experiment": "own_data", "data.path": path, **(settings or {})}, config_dir)):
        print(line)


def _composed(settings: Mapping[str, Any], config_dir: str | Path | None) -> Settings:
    if isinstance(settings.get("network"), type):  # in place of a config, whose keys it would not take
        rest = {key: value for key, value in settings.items() if key != "network"}
        settings = {"~network": None, "+network._target_": settings["network"]} | rest
    arguments = [key if key == "~network" else f"{key}={_value(value)}" for key, value in settings.items()]
    try:
        return composed([*arguments, *([f"--config-dir={config_dir}"] if config_dir else [])])
    except USER_ERRORS as error:
        raise SetupError(explain(error)) from None


def _value(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_value, value))}]"
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{_value(item)}" for key, item in value.items()) + "}"
    if callable(value):
        return quoted(f"{value.__module__}.{value.__qualname__}")
    return "null" if value is None else quoted(value) if isinstance(value, str | Path) else str(value)


@contextmanager
def _printing_progress() -> Iterator[None]:
    logger, handler = logging.getLogger("closure"), logging.StreamHandler(sys.stdout)
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
