"""Starts a command under Hydra, as one run or as a sweep."""

import os
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, ClassVar

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from closure.app import CONFIG_DIR, commands, sweeps
from closure.app.arguments import USER_ERRORS, Argument, parse
from closure.app.composing import config_folder, read_configs_as_saved, with_quoted_paths
from closure.app.identity import INCIDENTAL_KEYS, plain_name
from closure.app.interrupts import handling_interrupts
from closure.app.run_folder import RunFolder
from closure.app.settings import AUTO, Settings
from closure.errors import SetupError

SWAPPABLE_GROUPS = ("solver", "gradient")


def launch(command: Callable[[DictConfig], None], arguments: list[str]) -> bool:
    """Returns whether every job ended."""
    folder, arguments = config_folder(with_quoted_paths(arguments))
    read_configs_as_saved()
    given = parse(argument for argument in arguments if "=" in argument and not argument.startswith("-"))
    config_name, sweep_name = _base_config(given), sweeps.default_folder(given)
    keys = {argument.key for argument in given if argument.value is not None}
    if "weights" in keys and config_name == "config" and "protocol" not in keys:
        # Published weights need the adaptive steps that they were trained with.
        arguments = ["protocol=thesis", *arguments]
    OmegaConf.register_new_resolver("unique", lambda: secrets.token_hex(2), use_cache=True, replace=True)
    OmegaConf.register_new_resolver("plain", plain_name, replace=True)
    OmegaConf.register_new_resolver("sweep_name", lambda: sweep_name, replace=True)
    # Hydra then raises errors instead of printing them in its own way.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    # Its parser wants the overrides in one stretch, so that a flag between them would be refused.
    sweeping = [argument for argument in arguments if argument in ("-m", "--multirun")]
    for argument in given if sweeping else ():
        if argument.key == "hydra.sweep.dir":
            sweeps.require_free(Path(str(argument.value)))
    sys.argv = [f"closure {command.__name__}", *sweeping, *(a for a in arguments if a not in sweeping)]
    sys.argv += [f"--config-dir={folder}"] if folder else []
    Folders.sweep, Folders.sweep_name = None, sweep_name
    refusals: list[BaseException] = []

    @wraps(command)
    def task(config: DictConfig) -> None:
        try:
            command(config)
        except USER_ERRORS as error:  # Hydra would put a line of its own before the message
            if HydraConfig.get().mode == RunMode.MULTIRUN:
                raise
            refusals.append(error)

    try:
        with handling_interrupts(_interrupt):
            hydra.main(str(CONFIG_DIR), config_name, version_base="1.3")(task)()
        if refusals:
            raise refusals[0]
    except USER_ERRORS:
        raise
    except Exception as error:
        if not Folders.sweep or command is commands.generate:
            raise
        # Jobs keep their errors to themselves, so this is a worker that was killed or a queue that refused.
        reason = str(error).strip().split("\n")[0]
        raise SetupError(f"The launcher stopped: {reason} Repeat the command to go on in {Folders.sweep}.") from None
    if not Folders.sweep or command is commands.generate:
        return True
    from closure.app.sweep_summary import summarise

    return summarise(Folders.sweep)


def _interrupt(*_: Any) -> None:
    if Folders.sweep:
        sweeps.stop_jobs(Folders.sweep)
        print(f"Interrupted. Repeat the command to go on in {Folders.sweep}.", file=sys.stderr)
    raise KeyboardInterrupt


def _base_config(given: list[Argument]) -> str:
    """With resume= or run=, that run's settings are what the command line overrides."""
    values = {argument.key: argument.value for argument in given}
    stored = values.get("resume") or values.get("run")
    if not stored:
        return "config"
    if isinstance(stored, list):
        raise SetupError("resume= and run= take one folder. To continue a sweep, repeat its command.")
    if values.get("resume") and (extra := set(values) - set(INCIDENTAL_KEYS)):
        raise SetupError(f"resume= continues a run with its own settings, so leave out {', '.join(sorted(extra))}.")
    if untrained := [key for key in values if key.startswith("training") and key != "training.keep"]:
        raise SetupError(
            f"run= evaluates a run and trains nothing, so leave out {', '.join(untrained)}. To continue a run that was "
            "stopped, use resume=RUN_DIR."
        )
    if "experiment" in values:
        raise SetupError("run= brings its own settings, so leave out +experiment.")
    settings: Settings = RunFolder(str(stored)).settings(values.get("trust_code") is True) | {"trust_code": False}
    if values.get("run"):
        _follow_equation(settings, {key for key in values if key.startswith("pde.")})
    groups = [{group: None} for group in SWAPPABLE_GROUPS]
    defaults = ["launch", "_self_", *groups, {"override hydra/job_logging": "stdout"}]
    # Hydra insists on making a folder, so a resumed run gives it one that exists.
    folder = {"hydra": {"run": {"dir": "${resume}"}}} if values.get("resume") else {}
    ConfigStore.instance().store("stored", {"defaults": defaults, **settings, **folder})
    return "stored"


def _follow_equation(settings: Settings, changed: set[str]) -> None:
    """Makes what a stored run took from its equation follow that again, as it did when the run was composed."""
    measured = settings["measured"] if changed else ()
    for key, section in (("solver.step", settings["solver"]), ("data.solver.step", settings["data"]["solver"])):
        section["step"] = AUTO if key in measured else section["step"]
    if settings["data"]["path"] is not None:
        return
    pde, fine = settings["pde"], settings["data"]["fine"]
    stored = dict(fine)
    # The reference stands for the exact solution, whatever the coarse scheme and grid.
    shared = [key for key in fine if fine[key] == pde.get(key) and key not in ("_target_", "scheme", "origin")]
    fine |= {key: f"${{pde.{key}}}" for key in shared}
    if "cells" not in shared:
        sizes = f"{stored['cells']},{stored['domain_extent']},${{pde.domain_extent}},${{pde.cells}}"
        fine["cells"] = f"${{same_spacing:{sizes}}}"
    if "data.fine.cells" in measured and changed - {"pde.cells", "pde.domain_extent"}:
        fine["cells"] = AUTO


class Folders(Callback):
    """Hydra makes its own instance of this, so what it learns is kept in the class."""

    sweep: ClassVar[Path | None] = None
    sweep_name: ClassVar[str] = ""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        Folders.sweep = Path(config.hydra.sweep.dir)
        with suppress(OSError, SetupError):  # Hydra would only warn; it meets the same fault next, and stops
            sweeps.begin(Folders.sweep, Folders.sweep_name)

    def on_job_end(self, config: DictConfig, job_return: Any, **_: Any) -> None:
        """Hydra makes a job's folder before it starts, also for a job that is refused or writes nothing."""
        with suppress(OSError):
            if (path := Path(config.hydra.runtime.output_dir)) != Path.cwd():
                path.rmdir()
