"""What the text of a module says: its meaning without comments, and the modules and files that it names."""

import ast
import glob
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import resolve_name
from pathlib import Path

from closure.user_code.importing import Importer, Source

# Only arrays, since the module may never open it, and a text file may hold a password.
ARRAY_SUFFIXES = (".npy", ".npz", ".pt", ".pth", ".h5", ".hdf5", ".nc", ".mat", ".csv", ".dat")
LARGEST_FILE = 50e6  # bytes


def _nodes(source: Source) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(source.text)))
    except SyntaxError:  # a module that is imported only on a path that is never taken
        return [ast.Module([], [])]


def meaning(source: Source) -> str:
    """The same for any comments, docstrings and layout."""
    nodes = _nodes(source)
    for node in nodes:
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [x for x in body if not (isinstance(x, ast.Expr) and isinstance(x.value, ast.Constant))]
    return ast.unparse(nodes[0])


def _imports(name: str, source: Source, within_functions: bool) -> Iterator[str]:
    package = name if source.folders else name.rpartition(".")[0]
    yield name.rpartition(".")[0]
    nodes = _nodes(source)
    for node in nodes if within_functions else getattr(nodes[0], "body", []):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = resolve_name("." * node.level + (node.module or ""), package)
                yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def reached(importer: Importer, module: str, within_functions: bool = True) -> dict[str, Source]:
    """The module, and every module of the user's that it imports, at any depth."""
    found, waiting = {}, [module]
    while waiting:
        if (name := waiting.pop()) and name not in found and (source := importer.source(name)):
            found[name] = source
            waiting += _imports(name, source, within_functions)
    return dict(sorted(found.items()))


def named_files(source: Source) -> list[Path]:
    """The array files that the module names, beside it or one folder down."""
    if not source.path:
        return []
    texts = (node.value for node in _nodes(source) if isinstance(node, ast.Constant) and isinstance(node.value, str))
    names = [Path(text) for text in texts if text.endswith(ARRAY_SUFFIXES)]
    patterns = [glob.escape(name.as_posix()) for name in names if not name.is_absolute() and ".." not in name.parts]
    folder = source.path.parent
    paths = sorted(path for pattern in patterns for depth in ("", "*/") for path in folder.glob(depth + pattern))
    return [path for path in paths if path.is_file() and path.stat().st_size <= LARGEST_FILE]
