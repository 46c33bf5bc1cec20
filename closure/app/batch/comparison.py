"""Finds the runs that `closure compare` is given, and reads them for the comparison."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from closure.app.config import stored
from closure.app.config.arguments import INCIDENTAL_KEYS
from closure.app.config.schema import Resolved
from closure.comparison.groups import Run
from closure.comparison.sweep_summary import JOB_FILE, SWEEP_FILE, job_files, metrics_in
from closure.errors import SetupError
from closure.files import digest, is_stamped, read_stamped
from closure.keys import Plain, is_within, leaves
from closure.reporting.run_summary import ENDED

# These may differ between the seeds of one model.
NOT_OF_THE_MODEL = (
    *INCIDENTAL_KEYS,
    *("seed", "run", "accelerate", "measured", "request_digest", "behaviour_digest", "weights_digest", "hydra"),
)


def read_runs(paths: Sequence[Path]) -> tuple[list[Run], list[str]]:
    """The runs in these folders that have ended, and a note on each other one."""
    folders: dict[Path, Path] = {}
    for path in paths:
        if not (found := list(_run_folders(path))):
            raise SetupError(f"{path} holds no run. Give the folders that train printed, or one that they lie in.")
        folders |= {folder.resolve(): folder for folder in found}
    runs, notes = [], []
    for folder in folders.values():
        if (status := (metrics := metrics_in(folder)).get("status", "unfinished")) not in ENDED:
            notes.append(f"{folder} is left out: it is {status}." if status != "failed" else f"{folder} failed.")
            continue
        scores, diagnostics = (read_stamped(folder / f"{name}.json") or {} for name in ("scores", "diagnostics"))
        if "test" not in scores:
            raise SetupError(f"{folder} has lost its scores.json. Make it again with closure evaluate run=RUN_DIR.")
        runs.append(Run(folder, *_identity(stored.read(folder)), _typed(folder), metrics, scores, diagnostics))
    if not runs:
        raise SetupError(f"No run has ended, so there is nothing to compare. {' '.join(notes)}")
    return runs, notes


def _identity(settings: Resolved, generations: int = 8) -> tuple[tuple[int, ...], Plain]:
    """The seeds, and all else that defines the model. Fine-tunes of one model's seeds are seeds of one model."""
    own = {
        key: x for key, x in leaves(settings.plain()).items() if not is_within(key, (*NOT_OF_THE_MODEL, "data.path"))
    }
    if not (settings.init and generations and (Path(settings.init).expanduser() / stored.FILE).is_file()):
        return (settings.seed,), own
    seeds, parent = _identity(stored.read(Path(settings.init).expanduser()), generations - 1)
    return (settings.seed, *seeds), own | {"init": digest(parent)}


def _run_folders(path: Path) -> Iterator[Path]:
    if is_stamped(path / SWEEP_FILE):
        numbered = {file.parent: (read_stamped(file) or {})["number"] for file in job_files(path)}
        yield from sorted(numbered, key=numbered.__getitem__)
    elif is_stamped(path / "provenance.json") or is_stamped(path / "metrics.json"):
        yield path
    elif path.is_dir():
        for child in sorted(path.iterdir()):
            if child.is_dir() and not (
                child.is_symlink() or child.name.startswith(".") or ".superseded-" in child.name
            ):
                yield from _run_folders(child)


def _typed(folder: Path) -> dict[str, str]:
    """Release 0.1 recorded the overrides of a sweep's job alone."""
    texts = (read_stamped(folder / "provenance.json") or {}).get("sources", {}).values()
    typed = dict(text.lstrip("+").split("=", 1) for text in texts if "=" in text)
    typed = typed or (read_stamped(folder / JOB_FILE) or {}).get("overrides", {})
    return {key: value for key, value in typed.items() if not is_within(key.partition("/")[0], NOT_OF_THE_MODEL)}
