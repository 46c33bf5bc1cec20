"""The files of one run. docs/outputs.md describes them."""

import csv
import io
import json
import platform
import subprocess
import sys
import zipfile
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

import closure
from closure.app import CONFIG_DIR
from closure.app.settings import Settings, completed
from closure.errors import SetupError
from closure.files import replacing, require_format, write_json, write_text

if TYPE_CHECKING:
    import torch

FORMAT = 1
LOCK = ".lock"
ENDED = ("finished", "diverged")
# What a run may write or replace, besides config.yaml and the record of a failure to start.
RUN_FILES = (
    *("best.pt", "last.pt", "resume.pt", "history.csv", "forecasts.h5"),
    *("scores.json", "diagnostics.json", "provenance.json", "figures", "tensorboard"),
)
FAILURE_FILES = ("metrics.json", "traceback.txt", "run.log")
RECORDED_PACKAGES = ("torch", "numpy", "numba", "hydra-core", "torchdiffeq", "pytorch-optimizer")


class _PlainLoader(yaml.SafeLoader):
    """Refuses aliases, by which a short file can stand for an endless one."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError
        return super().compose_node(parent, index)


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()

    def has_run(self) -> bool:
        return (self.path / "config.yaml").is_file()

    def holds_own(self, name: str) -> bool:
        """Whether this package wrote the JSON file."""
        try:
            return self.read_json(name) is not None
        except SetupError:
            return False

    def foreign_files(self) -> list[str]:
        """Those that a new run here would overwrite."""
        if self.has_run():
            return []
        names = RUN_FILES if self.holds_own("metrics.json") else (*RUN_FILES, *FAILURE_FILES)
        return [name for name in names if (self.path / name).exists()]

    def unfinished_note(self) -> str | None:
        status = (self.metrics() or {}).get("status", "killed or still running")
        if status in ENDED:
            return None
        return f"The run in {self.path} is unfinished ({status}), so these are the weights of its last checkpoint."

    def is_complete(self, with_figures: bool) -> bool:
        """Whether the run has ended and left nothing to do."""
        ended = (self.metrics() or {}).get("status") in ENDED
        return ended and (not with_figures or (self.path / "figures").is_dir())

    def write_settings(self, settings: Settings) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        # Through JSON, so that no list is shared, which YAML would write as an alias.
        text = yaml.safe_dump(
            json.loads(json.dumps({"format": FORMAT} | settings)), sort_keys=False, allow_unicode=True
        )
        write_text(self.path / "config.yaml", text)

    def settings(self, trust_code: bool = False) -> Settings:
        """Unless `trust_code`, a config may name only this package's classes: loading runs nobody else's code."""
        path = self.path / "config.yaml"
        if not self.has_run():
            raise SetupError(
                f"{self.path} is not a run folder: it has no config.yaml. Give the folder that a run printed."
            )
        try:
            settings = yaml.load(path.read_bytes(), _PlainLoader)
            require_format(path, settings.pop("format"), FORMAT)
        except (yaml.YAMLError, AttributeError, KeyError, TypeError):
            raise SetupError(f"{path} is damaged, or is not the config of a run.") from None
        if not trust_code:
            _refuse_code(path, settings)
            settings["code_dir"] = None
        try:
            # This also keeps out a hydra section, whose logging and callbacks could run anything.
            return completed(settings)
        except SetupError as error:
            raise SetupError(f"{path} is not the config of a run: {error}") from None

    def write_metrics(self, metrics: dict[str, Any]) -> None:
        write_json(self.path / "metrics.json", {"format": FORMAT} | metrics)

    def metrics(self) -> dict[str, Any] | None:
        """None for a run that has not ended."""
        return self.read_json("metrics.json")

    def read_json(self, name: str) -> dict[str, Any] | None:
        path = self.path / name
        if not path.is_file():
            return None
        try:
            content = json.loads(path.read_bytes())
            found = content.get("format")
        except (ValueError, AttributeError):
            raise SetupError(f"{path} is damaged. Delete it, and repeat the command that wrote it.") from None
        require_format(path, found, FORMAT)
        return content

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        write_json(self.path / name, {"format": FORMAT} | content)

    def write_history(self, rows: list[dict[str, Any]]) -> None:
        text = io.StringIO()
        writer = csv.DictWriter(
            text, ("update", "stage", "unroll", "loss", "metric", "validation"), lineterminator="\n"
        )
        writer.writeheader()
        writer.writerows(rows)
        write_text(self.path / "history.csv", text.getvalue())

    def save(self, name: str, content: dict[str, Any]) -> None:
        import torch

        # Through memory, so that a full disk is an OSError and not an error of torch's archive writer.
        buffer = io.BytesIO()
        torch.save({"format": FORMAT} | content, buffer)
        with replacing(self.path / f"{name}.pt") as partial:
            partial.write_bytes(buffer.getbuffer())

    def load(self, name: str) -> dict[str, Any]:
        import torch

        path = self.path / f"{name}.pt"
        if not path.is_file():
            raise SetupError(f"{path} does not exist: the run ended before saving it. Continue it with resume=.")
        try:
            with zipfile.ZipFile(path) as archive:  # torch.load does not read the checksums
                if archive.testzip():
                    raise zipfile.BadZipFile
            content = torch.load(path, "cpu", weights_only=True)
        except Exception:  # a damaged archive or a refused pickle fails in many ways
            raise SetupError(f"{path} is damaged, or holds more than tensors and plain values.") from None
        require_format(path, content.get("format") if isinstance(content, dict) else None, FORMAT)
        return content

    def write_provenance(self, settings: Settings, device: "torch.device") -> None:
        import torch

        self.write_json("provenance.json", {
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "arguments": sys.argv[1:],
            "commit": _commit(),
            "seed": settings["seed"],
            "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
            "threads": torch.get_num_threads(),
            "platform": platform.platform(),
            "versions": {"python": platform.python_version(), "closure": closure.__version__}
            | {name: metadata.version(name) for name in RECORDED_PACKAGES},
        })  # fmt: skip


def _refuse_code(path: Path, content: Any) -> None:
    own = {f"closure.{name}" for name in closure.__all__ if name[0].isupper()}
    target = content.get("_target_") if isinstance(content, dict) else None
    if (target is not None and str(target) not in own) or (isinstance(content, str) and "${" in content):
        raise SetupError(
            f"{path} would run code from outside this package ({target or content}). If you trust it, pass "
            "trust_code=True to closure.load, or trust_code=true on the command line."
        )
    if isinstance(content, dict | list | tuple):  # YAML's !!pairs gives tuples
        for value in content.values() if isinstance(content, dict) else content:
            _refuse_code(path, value)


def _commit() -> str | None:
    """Of the checkout that this package runs from, or of the git URL that it was installed from."""
    root = CONFIG_DIR.parent
    try:
        if (root / ".git").exists():
            command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
        origin = metadata.distribution("neural-closure").read_text("direct_url.json")
        return json.loads(origin or "{}").get("vcs_info", {}).get("commit_id")
    except (OSError, subprocess.CalledProcessError, metadata.PackageNotFoundError):
        return None
