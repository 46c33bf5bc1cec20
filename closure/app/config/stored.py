"""A run's config.yaml, and the code that goes with it."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

import closure
from closure.app.config.arguments import INCIDENTAL_KEYS, code_folder
from closure.app.config.schema import Context, Resolved, Settings
from closure.errors import SetupError
from closure.files import require_format, write_text
from closure.keys import Plain, changed, lookup
from closure.user_code import UserCode

FORMAT = 2
FILE: str = "config.yaml"
CODE: str = "code"
BASIS: str = "basis.h5"


class _PlainLoader(yaml.SafeLoader):
    """Refuses aliases, by which a short file can stand for an endless one."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError
        return super().compose_node(parent, index)


def write(folder: Path, settings: Resolved) -> None:
    if settings.reduction.modes and settings.context.basis:
        from closure.data.basis_file import write_basis

        write_basis(folder / BASIS, settings.context.basis)
    write_text(
        folder / FILE, yaml.safe_dump({"format": FORMAT} | settings.plain(), sort_keys=False, allow_unicode=True)
    )
    arguments = [value for call in settings.own_calls for value in call.arguments.values()]
    settings.context.code.keep(folder / CODE, [str(call.target) for call in settings.own_calls], arguments)


def read(folder: Path) -> Resolved:
    """The values and any basis, to compare with others. They are not to be built, since their code is not trusted."""
    path = folder / FILE
    if not path.is_file():
        raise SetupError(f"{folder} is not a run folder: it has no {FILE}. Give the folder that a run printed.")
    try:
        values = yaml.load(path.read_bytes(), _PlainLoader)
        if (found := values.pop("format")) == 1:
            values = _from_format_1(values)
        else:
            require_format(path, found, FORMAT)
    except yaml.YAMLError, AttributeError, KeyError, TypeError:
        raise SetupError(f"{path} is damaged, or is not the config of a run.") from None
    try:
        settings = Resolved.checked(values)  # which also keeps out a hydra section, whose callbacks could run anything
    except SetupError as error:
        raise SetupError(f"{path} is not the config of a run: {error}") from None
    if not settings.reduction.modes:
        return settings
    from closure.data.basis_file import read_basis  # which loads PyTorch

    return Resolved.of(values, Context(basis=read_basis(folder / BASIS, str(settings.reduction.digest))))


def _from_format_1(values: Plain) -> Plain:
    """Every coarse grid began at 0. The lack of a behaviour_digest marks the other digests as of this format."""
    changes = {"data.locate": values["data"].get("locate", False)}
    if values["pde"].get("boundary") == "inflow":  # whose conditions were channels of the state
        subgrid = {"forcing_subgrid": ["space"], "mirror": []} if values["pde"].get("subgrid") else {}
        changes["data.condition_axes"] = {"inflow": ["time"], "forcing": ["space"]} | subgrid
    return changed(values, changes)


def opened(folder: Path, trust_code: bool, code_dir: str | Path | None = None) -> Resolved:
    """With the code that the run kept, or that in `code_dir`, and with this user's data cache."""
    settings = read(folder)
    if not trust_code:
        _refuse_code(folder / FILE, settings.plain())
    home = code_dir or (settings.code_dir if trust_code else None)
    folders = [code_folder(code_dir) if code_dir else Path(home or ".").expanduser().absolute(), Path.cwd()]
    code = UserCode.kept(folder / CODE, folders) if trust_code and not code_dir else UserCode(folders)
    mine = {"code_dir": home and str(home), "trust_code": False, "data.cache_dir": "data"}
    context = Context(code, earlier_cache=Path(settings.data.cache_dir).expanduser(), basis=settings.context.basis)
    return Resolved.of(changed(settings.plain(), mine), context)


def read_beside(folder: Path, settings: Settings[Any]) -> Resolved | None:
    """A stored run, with the code, the places and the other incidental values of `settings`.

    None if there is no run, or if it names a class that `settings` does not, which must then not be built.
    """
    if not (folder / FILE).is_file():
        return None
    run = read(folder)
    theirs, ours = run.plain(), settings.plain()
    if not _classes(theirs) <= _classes(ours):
        return None
    mine = {key: lookup(ours, key) for key in (*INCIDENTAL_KEYS, "run")}
    mine["data.path"] = theirs["data"]["path"] and (settings.data.path or theirs["data"]["path"])
    return Resolved.of(changed(theirs, mine), replace(settings.context, basis=run.context.basis))


def _classes(content: Any) -> set[str]:
    own = {str(content["_target_"])} if isinstance(content, dict) and content.get("_target_") else set()
    return own.union(*map(_classes, _parts(content)))


def _parts(content: Any) -> Iterable[Any]:
    return content.values() if isinstance(content, dict) else content if isinstance(content, list) else ()


def _refuse_code(path: Path, content: Any) -> None:
    own = {f"closure.{name}" for name in closure.__all__ if name[0].isupper()}
    target = content.get("_target_") if isinstance(content, dict) else None
    if (target is not None and str(target) not in own) or (isinstance(content, str) and "${" in content):
        raise SetupError(
            f"{path} would run code from outside this package ({target or content}). If you trust it, pass "
            "trust_code=True to closure.load, or trust_code=true on the command line."
        )
    for value in _parts(content):
        _refuse_code(path, value)
