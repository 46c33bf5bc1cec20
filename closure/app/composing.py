"""Configs and paths as people save and type them, and composing a config without running a command."""

import re
from collections.abc import Iterable
from pathlib import Path

from hydra import compose, initialize_config_dir
from hydra._internal.core_plugins import file_config_source
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.plugins import Plugins
from hydra.errors import OverrideParseException
from hydra.plugins.config_source import ConfigResult

from closure.app import CONFIG_DIR
from closure.app.arguments import parse
from closure.app.settings import Settings, resolve
from closure.errors import SetupError

PATH_KEYS = ("data.path", "data.cache_dir", "code_dir", "run", "resume", "weights", "hydra.run.dir", "hydra.sweep.dir")


class FileConfigSource(file_config_source.FileConfigSource):
    """Hydra's own misses a `# @package` line behind a byte-order mark or `---`. Its registry insists on this name."""

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
        try:
            result = super().load_config(config_path)
        except UnicodeDecodeError:
            raise SetupError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        result.header = self._get_header_dict(path.read_text("utf-8-sig").removeprefix("---"))
        return result


def read_configs_as_saved() -> None:
    Plugins.instance()  # registers the source that is replaced
    SourcesRegistry.instance().types["file"] = FileConfigSource


def quoted(text: object) -> str:
    """Text that stays text in Hydra's grammar."""
    return '"' + re.sub(r'(\\*)("|$)', lambda found: found[1] * 2 + '\\"' * bool(found[2]), str(text)) + '"'


def with_quoted_paths(arguments: Iterable[str]) -> list[str]:
    """Quotes each path that Hydra's grammar would refuse, or would read as a sweep or a number."""

    def protected(argument: str) -> str:
        key, _, value = argument.partition("=")
        if key not in PATH_KEYS or not value:
            return argument
        try:
            (parsed,) = parse([argument])
            is_misread = not isinstance(parsed.value, str | None) and Path(value).exists()
        except OverrideParseException:
            is_misread = value[0] not in "\"'"
        return f"{key}={quoted(value)}" if is_misread else argument

    return [protected(argument) for argument in arguments]


def config_folder(arguments: list[str]) -> tuple[Path | None, list[str]]:
    """The folder that --config-dir names, and the other arguments. The user's modules lie beside that folder."""
    for index, argument in enumerate(arguments):
        flag, equals, value = argument.partition("=")
        if flag in ("--config-dir", "-cd"):
            folder = Path(value if equals else "".join(arguments[index + 1 : index + 2])).expanduser().absolute()
            if not folder.is_dir():
                raise SetupError(f"--config-dir names {folder}, which is not a folder.")
            rest = arguments[:index] + arguments[index + (1 if equals else 2) :]
            is_elsewhere = Path.cwd() not in (folder, folder.parent)
            return folder, [f"code_dir={quoted(folder.parent)}"] * is_elsewhere + rest
    return None, arguments


def composed(arguments: list[str]) -> Settings:
    folder, overrides = config_folder(with_quoted_paths(arguments))
    search_path = [f"hydra.searchpath=[{quoted(f'file://{folder}')}]"] if folder else []
    read_configs_as_saved()
    with initialize_config_dir(str(CONFIG_DIR), version_base="1.3"):
        return resolve(compose("config", [*overrides, *search_path]))
