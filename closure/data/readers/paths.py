"""The files that a path stands for: one file, or a folder or glob with one file for each trajectory."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from closure.data.readers.catalogue import ArrayCatalogue, Index, Variable
from closure.data.readers.formats import opened_file
from closure.data.readers.groups import natural_order
from closure.data.readers.stacking import stacked
from closure.errors import SetupError

DATA_SUFFIXES = (".h5", ".hdf5", ".jld2", ".npy", ".npz", ".mat", ".nc", ".nc4", ".pt", ".csv", ".tsv", ".txt", ".dat")
DIGEST_DIGITS = 16
KEPT_IN_MEMORY = 2**14  # numbers: arrays up to this size, such as coordinates, are not worth opening a file again


def files(path: str | Path) -> list[Path]:
    """In the order of their names, with numbers compared as numbers."""
    path = Path(path).expanduser()
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [file for file in _visible(path, "*") if file.suffix.lower() in DATA_SUFFIXES]
        suffixes = [file.suffix for file in found]
        if not found:
            raise SetupError(f"The folder {path} has no file that ends in {', '.join(DATA_SUFFIXES)}. Give a glob.")
        if len(set(map(str.lower, suffixes))) > 1:
            raise SetupError(
                f"The folder {path} has files of several kinds ({', '.join(sorted(set(suffixes)))}). Choose those "
                f"that hold trajectories with a glob, such as '{path / ('*' + max(suffixes, key=suffixes.count))}'."
            )
        return found
    folder = next(parent for parent in path.parents if parent.exists())  # whose own name may hold brackets
    pattern = str(path.relative_to(folder))
    is_glob = any(mark in pattern for mark in "*?[")
    if not (found := _visible(folder, pattern) if is_glob else []):
        raise SetupError(f"{path} does not exist{', and matches no file' * is_glob}. Check data.path.")
    return found


def _visible(folder: Path, pattern: str) -> list[Path]:
    try:
        found = [file for file in folder.glob(pattern) if not file.is_dir() and not file.name.startswith(".")]
    except ValueError as error:
        raise SetupError(f"{folder / pattern} is no valid glob: {error}.") from None
    return sorted(found, key=lambda file: natural_order(str(file)))


def digest(path: str | Path) -> str:
    """The start of a file's SHA-256. That of several files depends on their bytes and order, not on their names."""
    digests = []
    for file in files(path):
        with file.open("rb") as stream:
            digests.append(hashlib.file_digest(stream, "sha256").hexdigest())
    return (digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest())[:DIGEST_DIGITS]


@contextmanager
def opened(path: str | Path) -> Iterator[ArrayCatalogue]:
    """The arrays at `path`. Those of several files have one more axis in front, for the files."""
    paths = files(path)
    if len(paths) == 1:
        with opened_file(paths[0]) as contents:
            yield contents
    else:
        with closing(_OneOpenFile()) as current:
            yield stacked({str(file): current.catalogue(file) for file in paths})


class _OneOpenFile:
    """Reads from any number of files, since a process can keep only some hundreds open."""

    def __init__(self) -> None:
        self._stack, self._open = ExitStack(), dict[Path, ArrayCatalogue]()

    def catalogue(self, path: Path) -> ArrayCatalogue:
        contents = self._switch_to(path)
        return replace(contents, variables={name: self._detached(path, name) for name in contents.variables})

    def close(self) -> None:
        self._open.clear()
        self._stack.close()

    def _detached(self, path: Path, name: str) -> Variable:
        variable = self._open[path].variables[name]
        is_small = variable.size <= KEPT_IN_MEMORY
        return replace(variable, read=variable.whole().__getitem__ if is_small else partial(self._read, path, name))

    def _read(self, path: Path, name: str, index: Index) -> NDArray[Any]:
        # A copy, since a view would keep the whole array or its file's memory map alive.
        return self._switch_to(path).variables[name].read(index).copy()

    def _switch_to(self, path: Path) -> ArrayCatalogue:
        if path not in self._open:
            self.close()
            self._open[path] = self._stack.enter_context(opened_file(path))
        return self._open[path]
