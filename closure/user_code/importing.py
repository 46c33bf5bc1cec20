"""Imports the user's modules apart from all others, so that two projects can use the same names."""

import builtins
import importlib
import importlib.util
import itertools
import sys
import sysconfig
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

_NUMBERS = itertools.count()
_INSTALLED = {Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib")} | {Path(__file__).parents[1]}


class Source(NamedTuple):
    """A package also has the folders of its modules. A package with no __init__.py has no `path`."""

    path: Path | None
    text: bytes
    folders: list[str] | None


def is_installed(path: str | Path) -> bool:
    """Whether a file belongs to Python, to this package or to an installed one, and so is not the user's."""
    return any(x in _INSTALLED or x.name in ("site-packages", "dist-packages") for x in Path(path).parents)


class Importer:
    """Looks in `folders`, and then where Python does. Each file is read once, and `sources` holds what was read."""

    def __init__(self, folders: Sequence[Path], sources: dict[str, Source]) -> None:
        self.folders, self.sources = [str(folder) for folder in folders], sources
        self.package = f"_user{next(_NUMBERS)}"
        self._foreign = {"__main__", "closure", *sys.stdlib_module_names}
        importlib.invalidate_caches()

    def source(self, name: str) -> Source | None:
        """None unless the module is the user's, and written in Python."""
        if name not in self.sources and name not in self._foreign and (spec := self._find(name)):
            folders = spec.submodule_search_locations and list(spec.submodule_search_locations)
            path = Path(spec.origin) if spec.origin else None
            if (path and path.suffix != ".py") or any(map(is_installed, [path] if path else folders or [])):
                self._foreign.add(name)
            else:
                self.sources[name] = Source(path, path.read_bytes() if path else b"", folders)
        return self.sources.get(name)

    def _find(self, name: str) -> ModuleSpec | None:
        parent, _, last = name.rpartition(".")
        if parent:
            package = self.source(parent)
            return PathFinder.find_spec(last, package.folders) if package and package.folders else None
        spec = PathFinder.find_spec(name, [*self.folders, *sys.path])
        # An editable install can have a finder of its own.
        return spec or (importlib.util.find_spec(name) if name.isidentifier() and name not in sys.modules else None)

    def module(self, name: str) -> ModuleType:
        if self.package not in sys.modules:
            sys.modules[self.package] = importlib.util.module_from_spec(ModuleSpec(self.package, None, is_package=True))
            sys.meta_path.insert(0, self)
        return importlib.import_module(f"{self.package}.{name}")

    def imported(self) -> dict[str, ModuleType]:
        return {name: sys.modules[full] for name in self.sources if (full := f"{self.package}.{name}") in sys.modules}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, own_name = name.partition(".")
        if package != self.package or not (source := self.source(own_name)):
            return None
        spec = ModuleSpec(name, self, origin=source.path and str(source.path))  # type: ignore[arg-type]
        spec.submodule_search_locations, spec.has_location = source.folders, bool(source.path)
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        source = self.sources[module.__name__.partition(".")[2]]
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        exec(compile(source.text, str(source.path), "exec", dont_inherit=True), vars(module))

    def _import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        """What the import statements of the user's modules call."""
        first = name.partition(".")[0]
        if level or not self.source(first):
            return __import__(name, globals, locals, fromlist, level)
        module = __import__(f"{self.package}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self.package}.{first}"]
