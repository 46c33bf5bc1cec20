"""The code behind the names in one config."""

import filecmp
import logging
import pkgutil
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

from closure.errors import SetupError
from closure.files import digest, file_digest, read_stamped, write_stamped
from closure.user_code.importing import Importer, Source
from closure.user_code.sources import meaning, named_files, reached

MANIFEST = "code.json"
PYTHON = "{}.{}".format(*sys.version_info)
logger = logging.getLogger(__name__)


class UserCode:
    """Finds names such as `my_equation.ShallowWater` among `objects`, in `folders`, or wherever Python does.

    What a name meant when it was first found is what it keeps meaning, also in a worker process.
    """

    def __init__(self, folders: Sequence[Path] = (), objects: Mapping[str, Any] | None = None) -> None:
        self.folders, self._found = list(folders), dict(objects or {})
        self._sources: dict[str, Source] = {}
        self._digests: dict[str, str | None] = {}
        self._pickles: dict[str, bytes] = {}
        self._kept: set[str] = set()
        self._importer = Importer(self.folders, self._sources)
        self._in_memory = set(self._found)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_found": {}, "_in_memory": set(), "_importer": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _importer=Importer(state["folders"], state["_sources"]))

    def find(self, name: str) -> Any:
        if name not in self._found:
            self._found[name] = self._load(name)
        return self._found[name]

    def _module_of(self, name: str) -> str:
        """The longest beginning of the name that is a module of the user's, if there is one."""
        parts = name.replace(":", ".").split(".")
        beginnings = (".".join(parts[:count]) for count in range(len(parts) - 1, 0, -1))
        return next(filter(self._importer.source, beginnings), "")

    def _load(self, name: str) -> Any:
        from closure.user_code import live

        if name in self._pickles:
            return live.unpickled(self._pickles[name])
        if not name.startswith("closure."):
            # For what the importer cannot follow: compiled modules, and imports by importlib.
            sys.path += [str(folder) for folder in self.folders if str(folder) not in sys.path]
        if module := self._module_of(name):
            imported = getattr(sys.modules.get(module), "__file__", None)
            # A module that the user has imported may have been changed in memory.
            if module in self._kept or not imported or Path(imported) != self._sources[module].path:
                return attrgetter(name[len(module) + 1 :])(self._importer.module(module))
        found = pkgutil.resolve_name(name)
        self._in_memory.add(name)
        return found

    def digest(self, name: str) -> str | None:
        """Of the user's code that the name depends on. Comments do not count, and installed code has none."""
        from closure.user_code import live

        value = self.find(name)
        if name in self._digests:
            return self._digests[name]
        if name not in self._in_memory:
            sources = reached(self._importer, self._module_of(name)).values()
            files = [file_digest(path) for source in sources for path in named_files(source).values()]
            return self._digests.setdefault(name, digest([*map(meaning, sources), *files]))
        if not (description := live.Description(value)).modules:
            return self._digests.setdefault(name, None)
        try:
            self._pickles[name] = live.pickled(value, description.modules)
        except Exception as error:
            logger.warning("The run cannot keep %s as it is in memory: %s", name, error)
        return self._digests.setdefault(name, digest(description.content))

    def keep(self, folder: Path, names: Iterable[str]) -> None:
        """Writes the code of these names into `folder`, from which `kept` reads it."""
        digests = {name: found for name in names if (found := self.digest(name))}
        if not digests:
            return
        folder.mkdir(exist_ok=True)
        sources = {
            x: source for name in digests for x, source in reached(self._importer, self._module_of(name)).items()
        }
        for module, source in sources.items():
            path = _place(folder, module, bool(source.folders))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source.text)
            for relative, original in named_files(source).items():
                (path.parent / relative).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(original, path.parent / relative)
        pickles = {name: f"{digests[name]}.pickle" for name in digests if name in self._pickles}
        for name, file in pickles.items():
            (folder / file).write_bytes(self._pickles[name])
        originals = {module: source.path and str(source.path) for module, source in sources.items()}
        write_stamped(
            folder / MANIFEST, {"python": PYTHON, "digests": digests, "modules": originals, "pickles": pickles}
        )

    @staticmethod
    def kept(folder: Path, folders: Sequence[Path] = ()) -> "UserCode":
        """The copy in `folder`, if there is one. Names that it lacks are looked for in `folders`."""
        code, manifest = UserCode(folders), read_stamped(folder / MANIFEST)
        if manifest is None:
            return code
        try:
            for module, original in manifest["modules"].items():
                code._sources[module] = _kept_source(folder.absolute(), module, original)
            # A pickle holds bytecode, which another version of Python would misread.
            pickles = manifest["pickles"] if manifest["python"] == PYTHON else {}
            code._pickles = {name: (folder / file).read_bytes() for name, file in pickles.items()}
        except FileNotFoundError as error:
            raise SetupError(f"{error.filename} is missing. Restore it, or give your modules' code_dir.") from None
        code._kept, code._digests = set(manifest["modules"]), manifest["digests"]
        for name in manifest["pickles"].keys() - pickles.keys():
            logger.warning("%s was kept by Python %s, so it is looked for by name.", name, manifest["python"])
        return code


def _place(folder: Path, module: str, is_package: bool) -> Path:
    path = folder.joinpath(*module.split("."))
    return path / "__init__.py" if is_package else path.with_suffix(".py")


def _kept_source(folder: Path, module: str, original: str | None) -> Source:
    is_package = _place(folder, module, True).is_file()
    path = _place(folder, module, is_package)
    source = Source(path, path.read_bytes(), [str(path.parent)] if is_package else None)
    if not original or not Path(original).is_file():
        return source
    # The module may read other files beside it, which only its first home has.
    files = named_files(source)
    unchanged = filecmp.cmpfiles(path.parent, Path(original).parent, list(map(str, files)), shallow=False)[0]
    return source._replace(path=Path(original)) if len(unchanged) == len(files) else source
