"""Classes that are already in memory, as in a notebook, where no file says what they do."""

import dis
import hashlib
import importlib
import io
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
import torch

from closure.user_code.importing import is_installed

# Attributes of a class or module that say where it was written, or that Python keeps for itself.
_BOOKKEEPING = frozenset(
    [
        "__doc__",
        "__module__",
        "__dict__",
        "__weakref__",
        "__firstlineno__",
        "__annotations__",
        "__annotate__",
        "__annotate_func__",
        "__annotations_cache__",
        "__conditional_annotations__",
        "__slotnames__",
        "__dataclass_fields__",
        "__builtins__",
        "__cached__",
        "__file__",
        "__loader__",
        "__path__",
        "__spec__",
        "__warningregistry__",
        "_abc_impl",
    ]
)


def is_own(module_name: str | None) -> bool:
    name = module_name or "__main__"
    path = getattr(sys.modules.get(name), "__file__", None)
    is_library = name.partition(".")[0] in sys.stdlib_module_names or (path and is_installed(path))
    return name == "__main__" or not is_library


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for instruction in dis.get_instructions(code):
        yield from _instructions(instruction.argval) if isinstance(instruction.argval, CodeType) else [instruction]


class Description:
    """All that an object's behaviour depends on, as plain `content`, and the user's `modules` that this came from."""

    def __init__(self, value: Any) -> None:
        self.modules: set[str] = set()
        self._seen: dict[int, tuple[int, Any]] = {}
        self.content = self._of(value)

    def _of(self, value: Any) -> Any:
        if isinstance(value, str | bytes | int | float | complex | np.generic | None):
            return repr(value)
        if isinstance(value, tuple):
            return [self._of(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(map(str, map(self._of, value)))
        if id(value) in self._seen:
            return self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value  # holding it keeps its id from being used again
        if isinstance(value, torch.Tensor | np.ndarray) and value.dtype != object:
            return hashlib.sha256(repr(value.tolist()).encode()).hexdigest()
        if isinstance(value, FunctionType | type | ModuleType):
            return self._definition(value)
        return [self._of(type(value)), self._of(_parts(value))]

    def _definition(self, value: FunctionType | type | ModuleType) -> Any:
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__
        if not is_own(module):
            return f"{module}.{value.__name__}"
        self.modules.add(module)
        if not isinstance(value, FunctionType):
            members = sorted((name, item) for name, item in vars(value).items() if name not in _BOOKKEEPING)
            return self._of((getattr(value, "__bases__", ()), *members))
        steps = list(_instructions(value.__code__))
        read = [value.__globals__.get(step.argval) for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
        for name in (step.argval for step in steps if step.opname == "IMPORT_NAME"):
            with suppress(ImportError, ValueError):
                read.append(importlib.import_module(name))
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # an empty cell
                read.append(cell.cell_contents)
        code = tuple((step.opname, step.argval) for step in steps)
        # A decorator from a library takes the name of the function that it wraps, but its globals are not the user's.
        read = [x for x in read if is_own(value.__globals__.get("__name__")) or callable(x)]
        return self._of((code, value.__defaults__, value.__kwdefaults__, *read))


def _parts(value: Any) -> tuple[Any, ...]:
    if isinstance(value, list | dict):
        return tuple(value.items() if isinstance(value, dict) else value)
    if isinstance(value, property):
        return (value.fget,)
    if wrapped := getattr(value, "__wrapped__", None) or getattr(value, "func", None):
        return wrapped, getattr(value, "args", None), getattr(value, "keywords", None)
    try:
        return tuple(value.__reduce_ex__(2)[1:3])
    except Exception:  # an open file or a lock, which has no value
        return ()


def pickled(value: Any, modules: set[str]) -> bytes:
    """With the code of these modules inside."""
    by_name = {
        sys.modules[name] for name in modules - cloudpickle.list_registry_pickle_by_value() if name in sys.modules
    }
    for module in by_name:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(value)
    finally:
        for module in by_name:
            cloudpickle.unregister_pickle_by_value(module)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        # In the process that pickled a class, cloudpickle would find it by its id and overwrite its methods.
        return (lambda *given: found(*given[:4], None, *given[5:])) if name == "_make_skeleton_class" else found


def unpickled(content: bytes) -> Any:
    return _Unpickler(io.BytesIO(content)).load()
