"""The command line: the only code that reads configs and chooses paths."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has the configs inside the package; a checkout has them beside it.
CONFIG_DIR = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
