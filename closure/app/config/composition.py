"""Composes the schema's defaults, the config files and the overrides into a Config."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, cast

import hydra
import numpy as np
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from closure.app import CONFIG_DIR
from closure.app.config import choices
from closure.app.config.arguments import Argument, code_folder, parse
from closure.app.config.saved import SavedConfigs, values_of
from closure.app.config.schema import AUTO, OF_A_CLASS, WALL_KEYS, Config, Context
from closure.app.config.section import described
from closure.errors import SetupError
from closure.keys import Plain, changed, leaves, lookup
from closure.user_code import UserCode

ROOT = "closure_root"
# A stored run has all its values, and these groups can replace some.
STORED_DEFAULTS = ["_self_", {"solver": None}, {"gradient": None}]
# The keys within these need no plus sign.
NAMED_BY_THE_USER = r"(data\.(\w+\.)?conditions|training\.loss_terms)"


class Composed(NamedTuple):
    config: Config
    whole: DictConfig  # with Hydra's own section


class Composer:
    """For one command. `folder` holds the user's configs, and `objects` the classes that were given from Python."""

    def __init__(self, folder: Path | None = None, objects: Mapping[str, Any] | None = None) -> None:
        self.folders = [folder, CONFIG_DIR] if folder else [CONFIG_DIR]
        self._objects, self._code = objects, dict[Path, UserCode]()
        self._files: dict[tuple[str, ...], list[choices.Layer]] = {}

    def options(self, group: str) -> list[str]:
        return sorted({path.stem for folder in self.folders for path in (folder / group).glob("*.yaml")})

    def __call__(self, arguments: list[Argument], stored: Plain | None = None) -> Composed:
        """With the settings of a `stored` run, those are what the arguments override."""
        typed = {argument.key: argument.value for argument in arguments}
        if swept := [argument.text for argument in arguments if argument.swept]:
            raise SetupError(f"{swept[0]} lists several values. Add -m to sweep them, or quote them to make one text.")
        if "hydra.searchpath" in typed:
            raise SetupError("Give your folder of configs with --config-dir DIR, in place of hydra.searchpath.")
        if typed.get("weights") and not stored:  # published weights need the adaptive steps that they were trained with
            arguments = [*parse(["protocol=thesis"]), *arguments]
        groups = [x for x in arguments if self.options(x.key) and not isinstance(x.value, dict)]
        if group := next((x for x in groups if not isinstance(x.value, str | list | None)), None):
            raise SetupError(
                f"There is no {group.key} called {group.value}. Choose from: {', '.join(self.options(group.key))}."
            )
        texts = [re.sub(rf"^\+?(?={NAMED_BY_THE_USER}[.=])", "++", argument.text) for argument in arguments]
        searched = [f"saved://{folder}".replace("${", r"\${") for folder in self.folders]
        root = changed(values_of(CONFIG_DIR / "config.yaml"), {"hydra.searchpath": searched})
        own = (
            {"defaults": [*STORED_DEFAULTS, root["defaults"][-1]], "hydra": root["hydra"], **stored} if stored else root
        )
        Plugins.instance().register(SavedConfigs)
        ConfigStore.instance().store(ROOT, changed(_defaults(), own if stored else leaves(own)))
        with hydra.initialize(version_base="1.3", job_name="closure"):
            whole = hydra.compose(ROOT, texts, return_hydra_config=True)
            # Only the choices of groups decide which files are read, so the jobs of a sweep mostly share them.
            if (chosen := (str(bool(stored)), *(x.text for x in groups))) not in self._files:
                self._files[chosen] = list(self._layers(texts))
        layers = [choices.Layer("the stored run" if stored else "config.yaml", leaves(own)), *self._files[chosen]]
        sources = choices.let_typed_win(whole, layers, arguments, {x.key for x in groups})
        HydraConfig.instance().set_config(whole)  # for ${hydra:...}
        values = _values(whole)
        if values["code_dir"] is None and len(self.folders) > 1 and Path.cwd() != self.folders[0]:
            values["code_dir"] = str(self.folders[0].parent)  # the user's modules lie beside their configs
        home = Path(values["code_dir"] or ".") if stored else code_folder(values["code_dir"] or ".")
        # All runs of a command share one state of the user's files.
        code = self._code.setdefault(home, UserCode([*dict.fromkeys([home, Path.cwd()])], self._objects))
        interpolated = frozenset(re.findall(r"\$\{([\w.]+)}", str(OmegaConf.to_container(whole))))
        config = Config.of(values, Context(code, sources, interpolated))
        choices.require_matching_data(config)
        return Composed(config.replacing({"code_dir": str(home) if config.own_calls else None}), whole)

    def _layers(self, texts: list[str]) -> Iterator[choices.Layer]:
        for entry in GlobalHydra.instance().config_loader().compute_defaults_list(ROOT, texts, RunMode.RUN).defaults:
            name = f"{entry.config_path}.yaml"
            if folder := next((folder for folder in self.folders if (folder / name).is_file()), None):
                values = {key: value for key, value in values_of(folder / name).items() if key != "defaults"}
                group = entry.package or name.partition("/")[0]
                yield choices.Layer(name, leaves(values, entry.package or ""), group, folder == CONFIG_DIR)


def bare_loader() -> ConfigLoader:
    with hydra.initialize(version_base="1.3", job_name="closure"):
        return GlobalHydra.instance().config_loader()


@cache
def _defaults() -> Plain:
    """The keys of a class are left to the option that chooses it."""
    values: Plain = {}
    for name, node in described(Config).items():
        is_of_class = name.startswith(OF_A_CLASS)
        if not is_of_class or name.removeprefix("pde.") in WALL_KEYS:
            values = changed(values, {name: {} if "properties" in node else node.get("default", "???")})
    return values


def _values(whole: DictConfig) -> Plain:
    job = OmegaConf.masked_copy(whole, [str(name) for name in whole if name != "hydra"])
    values = cast(Plain, OmegaConf.to_container(job, resolve=True, throw_on_missing=True))
    if absent := [name for name in leaves(_defaults()) if not choices.has(values, name)]:
        raise SetupError(f"The setting {absent[0]} is missing. Give it a value, or null, and do not delete it.")
    # A network may ask for a scale under another name, and must still get it once that is measured.
    for name, text in leaves(cast(Plain, OmegaConf.to_container(job))["network"]).items():
        asked = re.fullmatch(r"\$\{scaling\.(\w+)}", str(text))
        if asked and asked[1] != name and lookup(values["network"], name) == AUTO:
            values = changed(values, {f"network.{name}": f"{AUTO} {asked[1]}"})
    return values


def _same_spacing(cells: Any, extent: Any, new_extent: Any, coarse_cells: Any, least: int = 1) -> Any:
    """Fine cells for a domain of another length: as small as before, and a whole number of them in each coarse one."""
    try:
        columns = np.broadcast_arrays(*(np.array(x, float, ndmin=1) for x in (cells, extent, new_extent, coarse_cells)))
        counts = [
            int(n) if new == old or n * new / old < least else int(coarse * math.ceil(n * new / old / coarse - 1e-9))
            for n, old, new, coarse in zip(*(column.tolist() for column in columns), strict=True)
        ]
    except ValueError, TypeError, ArithmeticError:  # the grid is refused later, with a better message
        return cells
    return counts[0] if len(counts) == 1 else counts


OmegaConf.register_new_resolver("same_spacing", _same_spacing, replace=True)
