"""Files of tensors and plain values, which load without running code."""

import io
import zipfile
from pathlib import Path
from typing import Any

import torch

from closure.errors import SetupError
from closure.files import require_format, write_bytes

FORMAT = 1


def save(path: Path, content: dict[str, Any]) -> None:
    torch.save({"format": FORMAT} | content, buffer := io.BytesIO())
    write_bytes(path, buffer.getbuffer())


def load(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:  # torch.load does not read the checksums
            if archive.testzip():
                raise zipfile.BadZipFile
        content = torch.load(path, "cpu", weights_only=True)
    except Exception:  # a damaged archive or a refused pickle fails in many ways
        raise SetupError(f"{path} is damaged, or holds more than tensors and plain values.") from None
    require_format(path, content.get("format") if isinstance(content, dict) else None, FORMAT)
    return content


def random_states(device: torch.device) -> dict[str, torch.Tensor]:
    on_device = {"cuda_random_state": torch.cuda.get_rng_state()} if device.type == "cuda" else {}
    return {"random_state": torch.get_rng_state()} | on_device


def restore_random_states(saved: dict[str, Any], device: torch.device) -> None:
    torch.set_rng_state(saved["random_state"])
    if device.type == "cuda" and "cuda_random_state" in saved:
        torch.cuda.set_rng_state(saved["cuda_random_state"])
