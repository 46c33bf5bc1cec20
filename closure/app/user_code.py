"""The user's own classes: where they are found, and whether they have changed."""

import inspect
import sys
from contextlib import suppress
from pathlib import Path

from closure.app.identity import digest
from closure.app.settings import Settings, lookup, target

CLASS_SECTIONS = ("pde", "network", "data.fine", "data.initial_condition")


def own_sections(settings: Settings, names: tuple[str, ...] = CLASS_SECTIONS) -> list[str]:
    return [
        name for name in names if not str(lookup(settings, f"{name}._target_") or "closure.").startswith("closure.")
    ]


def make_importable(settings: Settings) -> str | None:
    """Adds `code_dir` to the module search path and returns it in full, if any class is the user's own."""
    if not own_sections(settings):
        return None
    folder = str(Path(str(settings["code_dir"] or ".")).expanduser().resolve())
    # An installed command, unlike python itself, does not look for modules where it is run.
    sys.path += [path for path in dict.fromkeys([folder, str(Path.cwd())]) if path not in sys.path]
    return folder


def source_digest(settings: Settings, names: tuple[str, ...]) -> str | None:
    """Of the modules that define the user's classes in these sections, if there are any."""
    sources = []
    for name in own_sections(settings, names):
        function = target(name, lookup(settings, name))
        with suppress(OSError, TypeError):  # a notebook has no source file
            sources.append(inspect.getsource(sys.modules[function.__module__]))
    return digest(sources) if sources else None
