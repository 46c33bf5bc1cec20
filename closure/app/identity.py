"""When two runs are the same run."""

import hashlib
import json
import re
from typing import Any

from closure.app.settings import Settings

# These do not change what a run computes, so they may differ when it goes on.
INCIDENTAL_KEYS = (
    *("resume", "device", "trust_code", "code_dir", "data.cache_dir"),
    *("checkpoint_seconds", "figures", "forecasts", "tensorboard"),
)
# They only say how other settings came about.
DERIVING_KEYS = ("data.locate", "data.tolerance", "measured")
# With these values a run is the same as one that was stored before the setting existed.
SWITCHED_OFF = (("units", {"shift": None, "scale": None, "term": None, "network": False}), ("training.starts", 1))


def identity(settings: Settings, prefix: str = "") -> Settings:
    """What must be equal for two runs to be the same run."""
    return {
        key: identity(value, f"{prefix}{key}.") if isinstance(value, dict) else value
        for key, value in settings.items()
        if f"{prefix}{key}" not in (*INCIDENTAL_KEYS, *DERIVING_KEYS) and (f"{prefix}{key}", value) not in SWITCHED_OFF
    }


def digest(content: Any) -> str:
    """A short, plain folder name. Integers are read as floats, so that 1 and 1.0 give the same one."""
    canonical = json.dumps(json.loads(json.dumps(content), parse_int=float), sort_keys=True)
    return hashlib.sha256(canonical.encode()).hexdigest()[:12]


def plain_name(text: object) -> str:
    """A user's text as one short folder name."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", str(text))[:48] or "_"
