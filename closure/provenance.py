"""The software and hardware that a result came from."""

import json
import platform
import subprocess
import sys
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

import closure

RECORDED_PACKAGES = ("torch", "numpy", "numba", "hydra-core", "torchdiffeq", "pytorch-optimizer")


def provenance(device: torch.device) -> dict[str, Any]:
    versions = {"python": platform.python_version(), "closure": closure.__version__}
    return {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "arguments": sys.argv[1:],
        "commit": _commit(),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "threads": torch.get_num_threads(),
        "platform": platform.platform(),
        "versions": versions | {name: metadata.version(name) for name in RECORDED_PACKAGES},
    }


def _commit() -> str | None:
    """Of the checkout that this package runs from, or of the git URL that it was installed from."""
    root = Path(__file__).parents[1]
    try:
        if (root / ".git").exists():
            command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
        origin = metadata.distribution("neural-closure").read_text("direct_url.json")
        return json.loads(origin or "{}").get("vcs_info", {}).get("commit_id")
    except OSError, subprocess.CalledProcessError, metadata.PackageNotFoundError:
        return None
