"""A run's history as TensorBoard events, written as it grows."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from closure.errors import SetupError

History = list[dict[str, Any]]


def require_installed() -> None:
    if not find_spec("tensorboard"):
        raise SetupError("tensorboard=true needs TensorBoard: pip install tensorboard")


@contextmanager
def event_log(folder: Path, enabled: bool) -> Iterator[Callable[[History], None]]:
    """Gives a function to call with the whole history so far."""
    if not enabled:
        yield lambda history: None
        return
    from torch.utils.tensorboard import SummaryWriter

    # A killed run may have logged beyond its last checkpoint, so a resumed one writes its history afresh.
    shutil.rmtree(folder, ignore_errors=True)
    written = 0

    def log(history: History) -> None:
        nonlocal written
        for row in history[written:]:
            writer.add_scalar("training/loss", row["loss"], row["update"])
            if row["validation"] is not None:
                writer.add_scalar(f"validation/{row['metric']}", row["validation"], row["update"])
        written = len(history)

    with SummaryWriter(str(folder), flush_secs=10) as writer:
        yield log
