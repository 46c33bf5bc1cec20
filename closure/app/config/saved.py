"""Config files as editors save them, as a source for Hydra."""

from functools import lru_cache
from pathlib import Path
from typing import cast

from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf
from yaml import YAMLError

from closure.errors import SetupError
from closure.keys import Plain


def text_of(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise SetupError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def values_of(path: Path) -> Plain:
    """They are shared between calls, and must not be changed."""
    try:
        return _parsed(text_of(path))
    except YAMLError as error:
        raise SetupError(f"{path} is not valid YAML: {error}") from None


@lru_cache(maxsize=512)
def _parsed(text: str) -> Plain:
    return cast(Plain, OmegaConf.to_container(OmegaConf.create(text)))


class SavedConfigs(FileConfigSource):
    """Hydra's own source misses a `# @package` line behind a byte-order mark or `---`."""

    @staticmethod
    def scheme() -> str:
        return "saved"

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
        header = self._get_header_dict(text_of(path).removeprefix("---"))
        if config_path.startswith("experiment/") and not header["package"]:
            raise SetupError(f"{path} must begin with this line, so that it can set any key: # @package _global_")
        return ConfigResult(self.provider, self.full_path(), OmegaConf.create(values_of(path)), header)
