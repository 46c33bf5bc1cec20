"""The files of one run. docs/outputs.md describes them."""

import csv
import io
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from closure.app.config import stored
from closure.errors import SetupError
from closure.files import is_stamped, read_stamped, write_text
from closure.reporting.run_summary import ENDED

if TYPE_CHECKING:
    from closure.models import Model

logger = logging.getLogger(__name__)
LOCK = ".lock"
# What a run may write or replace, besides config.yaml and the record of a failure to start.
RUN_FILES = (
    *("best.pt", "last.pt", "resume.pt", "history.csv", "forecasts.h5", stored.CODE, stored.BASIS),
    *("scores.json", "diagnostics.json", "provenance.json", "figures", "tensorboard"),
)
FAILURE_FILES = ("metrics.json", "traceback.txt", "run.log")
HISTORY_COLUMNS = ("update", "stage", "unroll", "loss", "metric", "validation")


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()

    def has_run(self) -> bool:
        return (self.path / stored.FILE).is_file()

    def foreign_files(self) -> list[str]:
        """Those that a new run here would overwrite."""
        names = RUN_FILES if is_stamped(self.path / "metrics.json") else (*RUN_FILES, *FAILURE_FILES)
        return [] if self.has_run() else [name for name in names if (self.path / name).exists()]

    def metrics(self) -> dict[str, Any]:
        """Empty for a run that was killed, or is still running."""
        return read_stamped(self.path / "metrics.json") or {}

    def is_complete(self, with_figures: bool) -> bool:
        """Whether the run has ended and left nothing to do."""
        return self.metrics().get("status") in ENDED and (not with_figures or (self.path / "figures").is_dir())

    def write_history(self, rows: list[dict[str, Any]]) -> None:
        writer = csv.DictWriter(text := io.StringIO(), HISTORY_COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        try:
            write_text(self.path / "history.csv", text.getvalue())
        except PermissionError:  # Windows locks a file that a spreadsheet has open
            logger.warning("history.csv is in use, and is left as it is. resume.pt has the whole history.")

    def load_weights(self, model: Model, which: str) -> None:
        from closure import checkpoints

        if not (path := self.path / f"{which}.pt").is_file():
            raise SetupError(f"{path} does not exist: the run ended before saving it. Continue it with resume=.")
        if (status := self.metrics().get("status", "killed or still running")) not in ENDED:
            logger.warning("The run in %s is unfinished (%s), so these are its last saved weights.", self.path, status)
        try:
            model.load_state_dict(checkpoints.load(path)["weights"])
        except RuntimeError:
            raise SetupError(
                f"The weights in {self.path} belong to another network. Keep the run's model and network settings."
            ) from None
