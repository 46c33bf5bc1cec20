"""The code behind the names in one config."""

import filecmp
import logging
import os
import pkgutil
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from closure.errors import SetupError
from closure.files import digest, file_digest, read_stamped, write_stamped
from closure.user_code.importing import Importer, Source
from closure.user_code.reading import files_opened_by
from closure.user_code.sources import LARGEST_FILE, meaning, named_files, reached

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
        self._copies: dict[str, Path] = {}  # of the files that arguments name
        self._tables: dict[str, list[Any]] = {}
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
                return attrgetter(name[len(module) + 1 :])(self._import(module))
        found = pkgutil.resolve_name(name)
        self._in_memory.add(name)
        return found

    def _import(self, name: str) -> ModuleType:
        """Also notes the arrays and tables that each module holds when it has just been imported."""
        from closure.user_code.numbers import held_numbers

        files_opened_by(self._importer.package)
        module = self._importer.module(name)
        for each, imported in self._importer.imported().items():
            values = (x for key, x in vars(imported).items() if not (key.startswith("__") or isinstance(x, float)))
            self._tables.setdefault(each, held_numbers(values))
        return module

    def file(self, argument: Any) -> Path | None:
        """The file that an argument of a class names, if any. For a stored run it is the copy."""
        if not (isinstance(argument, str) and Path(argument).suffix):
            return None
        return self._copies.get(argument) or (
            Path(argument).absolute() if os.access(argument, os.R_OK) and Path(argument).is_file() else None
        )

    def redirected(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return {key: str(self._copies.get(x, x)) if isinstance(x, str) else x for key, x in arguments.items()}

    def digest(self, name: str) -> str | None:
        """Of the user's code that the name depends on. Comments do not count, and installed code has none."""
        from closure.user_code import live

        value = self.find(name)
        if name in self._digests:
            return self._digests[name]
        if name not in self._in_memory:
            sources = reached(self._importer, self._module_of(name))
            files = [file_digest(path) for source in sources.values() for path in named_files(source)]
            at_import = reached(self._importer, self._module_of(name), within_functions=False)
            tables = [self._tables.get(module, []) for module in at_import]
            return self._digests.setdefault(name, digest([*map(meaning, sources.values()), *files, tables]))
        if not (description := live.Description(value)).modules:
            return self._digests.setdefault(name, None)
        try:
            self._pickles[name] = live.pickled(value, description.modules)
        except Exception as error:
            logger.warning("The run cannot keep %s as it is in memory: %s", name, error)
        return self._digests.setdefault(name, digest(description.content))

    def keep(self, folder: Path, names: Iterable[str], arguments: Iterable[Any]) -> None:
        """Writes the code of these names into `folder`, with the files that it reads, for `kept` to open."""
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
        named = {x: found_at for x in arguments if (found_at := self.file(x))}
        copies = {x: f"arguments/{file_digest(path)}{path.suffix}" for x, path in named.items() if _fits(path)}
        files = self._files_beside(sources, skipped=set(named.values()))
        for relative, original in (files | {copy: str(named[x]) for x, copy in copies.items()}).items():
            (folder / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original, folder / relative)
            logger.info("The run keeps a copy of %s.", original)
        pickles = {name: f"{digests[name]}.pickle" for name in digests if name in self._pickles}
        for name, file in pickles.items():
            (folder / file).write_bytes(self._pickles[name])
        originals = {module: source.path and str(source.path) for module, source in sources.items()}
        manifest = {"python": PYTHON, "digests": digests, "modules": originals, "pickles": pickles}
        write_stamped(folder / MANIFEST, manifest | {"files": files, "arguments": copies})

    def _files_beside(self, sources: Mapping[str, Source], skipped: set[Path]) -> dict[str, str]:
        """Those that the modules name or have opened, each by its place in a copy of the modules' folder."""
        roots = {x.path.parents[name.count(".") + bool(x.folders)] for name, x in sources.items() if x.path}
        opened = files_opened_by(self._importer.package) - skipped
        found: dict[str, str] = {}
        for path in sorted(filter(Path.is_file, {*opened, *chain(*map(named_files, sources.values()))})):
            if root := next(filter(path.is_relative_to, roots), None):
                found |= {path.relative_to(root).as_posix(): str(path)} if _fits(path) else {}
            elif path.suffix:
                logger.warning("Your code reads %s, which lies outside its folder, so the run keeps no copy.", path)
        return found

    def as_kept_in(self, folder: Path) -> UserCode:
        """What could not be pickled stays as it is in memory."""
        code = UserCode.kept(folder, self.folders)
        code._found = {name: self._found[name] for name in self._in_memory - code._pickles.keys()}
        code._in_memory = set(code._found)
        return code

    @staticmethod
    def kept(folder: Path, folders: Sequence[Path] = ()) -> UserCode:
        """The copy in `folder`, if there is one. Names that it lacks are looked for in `folders`."""
        code, manifest = UserCode(folders), read_stamped(folder / MANIFEST)
        if manifest is None:
            return code
        folder = folder.absolute()
        code._copies = {argument: folder / copy for argument, copy in manifest["arguments"].items()}
        try:
            # A module may read further files beside it, unseen, which only its first home has.
            pairs = ((folder / copy, Path(original)) for copy, original in manifest["files"].items())
            is_at_home = all(original.is_file() and filecmp.cmp(copy, original, False) for copy, original in pairs)
            for module, original in manifest["modules"].items():
                code._sources[module] = _kept_source(folder, module, original if is_at_home else None)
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
    home = Path(original) if original and Path(original).is_file() else path
    return Source(home, path.read_bytes(), [str(path.parent)] if is_package else None)


def _fits(path: Path) -> bool:
    if path.stat().st_size > LARGEST_FILE:
        logger.warning("Your code reads %s, which is too large for the run to keep a copy.", path)
    return path.stat().st_size <= LARGEST_FILE
