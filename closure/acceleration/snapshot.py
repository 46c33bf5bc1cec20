"""Everything outside its arguments that a step can have read, as flat lists that are quick to compare.

The search starts at the body and at the globals of each of the user's functions that runs. It follows an attribute
only if code that ran mentions its name, so a log that a model merely holds is neither copied nor compared.
"""

import gc
import pickle
import random
import sys
import types
import warnings
import weakref
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from enum import Enum
from functools import partial
from operator import attrgetter, methodcaller
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from closure.acceleration.guard import Guard, Origin
from closure.acceleration.routes import Declined, author_of

MOST_OBJECTS = 100_000
_UNCHANGING = (
    type(None), int, float, complex, str, bytes, range, np.generic, np.dtype, np.ufunc, Enum, PurePath, torch.dtype,
    torch.device, types.CodeType, types.MethodDescriptorType, types.WrapperDescriptorType, types.GetSetDescriptorType,
    types.MemberDescriptorType,
)  # fmt: skip
# Objects whose only content is these attributes.
_WRAPPERS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__self__", "__func__"),
    types.BuiltinFunctionType: ("__self__",),
    types.MethodWrapperType: ("__self__",),
    partial: ("func", "args", "keywords"),
    property: ("fget",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    slice: ("start", "stop", "step"),
}
_NEVER_FOLLOWED = ("__dict__", "__init__", "__name__", "__module__", "__doc__")
_GLOBAL_HOOKS = [value for name, value in vars(nn.modules.module).items() if name.endswith("_hooks") and value == {}]
Codes = dict[types.CodeType, dict[str, Any]]  # each with its globals


class _Namespace(NamedTuple):
    owner: Any
    entries: dict[str, Any]
    followed: set[str]
    is_library: bool


class Snapshot:
    """Fills a `guard` with what can be reached from `body` by the code that it `saw`."""

    def __init__(self, body: Any) -> None:
        self.guard, self.codes = Guard(), Codes()
        self.layers: list[nn.Module] = []
        # Code whose every call matters: that of generators which outlive the step, and that behind an lru_cache.
        self.notable: set[types.CodeType] = set()
        self.generators: dict[types.CodeType, Origin] = {}
        self._names, self._users_names, self._every_name = {"_parameters", "_buffers", "_modules"}, set[str](), False
        self._namespaces: list[_Namespace] = []
        self._seen: dict[int, Any] = {}
        self._pending: deque[tuple[Any, Origin]] = deque((x, Origin(None, "its state")) for x in (body, _GLOBAL_HOOKS))

    def saw(self, codes: Codes) -> None:
        """To be called before they run."""
        for code, its_globals in codes.items():
            self._add_code(code, its_globals)
        self._search()

    def reaches(self, value: Any) -> bool:
        return id(value) in self._seen

    def follow_every_name(self) -> None:
        """For code that computes the names of attributes."""
        if not self._every_name:
            self._every_name = True
            self._search()

    def _add_code(self, code: types.CodeType, its_globals: dict[str, Any]) -> None:
        self.codes[code] = its_globals
        names = {*code.co_names, code.co_name, *(x for x in code.co_consts if isinstance(x, str))}
        self._names |= names
        if author_of(its_globals.get("__name__")) != "user":
            return
        self._users_names |= names
        self._every_name |= "__dict__" in names
        for name in sorted(its_globals if "globals" in names else code.co_names):
            if name in its_globals and not name.startswith("__"):
                self._follow_entry(its_globals, name, Origin(None, f"the global {name}"))
            elif name in sys.modules:  # imported inside the function
                self._pending.append((sys.modules[name], Origin(None, name)))

    def _search(self) -> None:
        while True:
            for namespace in self._namespaces:
                self._follow_names(namespace)
            if not self._pending:
                return
            while self._pending:
                value, origin = self._pending.popleft()
                if not isinstance(value, _UNCHANGING) and id(value) not in self._seen:
                    self._seen[id(value)] = value
                    self._visit(value, origin)
            if len(self.guard) > MOST_OBJECTS:
                raise Declined(f"reads more than {MOST_OBJECTS:,} Python objects", "keep large tables in tensors")

    def _follow_names(self, namespace: _Namespace) -> None:
        owner, entries, followed, is_library = namespace
        names = entries.keys() & (
            self._users_names if is_library and isinstance(owner, types.ModuleType) else self._names
        )
        if self._every_name and not is_library:
            names.update(name for name in entries.keys() - followed if not name.startswith("__"))
        if names <= followed:  # as nearly always: every namespace is looked at again for each function that runs
            return
        for name in sorted(names - followed):
            followed.add(name)
            origin, value = Origin(owner, f"{_title(owner)}.{name}", is_library), entries[name]
            if isinstance(owner, nn.Module) and name in _MODULE_TABLES and not value:
                self.guard.add_size(value, origin)  # most are empty, and none is ever replaced
            else:
                self._follow_entry(entries, name, origin)

    def _follow_entry(self, entries: dict[Any, Any], key: Any, origin: Origin) -> None:
        self._pending.append((self.guard.add_entry(entries, key, origin), origin))

    def _add_namespace(self, owner: Any, entries: dict[str, Any], is_library: bool = False) -> None:
        self._namespaces.append(_Namespace(owner, entries, set(_NEVER_FOLLOWED), is_library))
        if not is_library and not isinstance(owner, types.ModuleType):
            self.guard.add_size(entries, Origin(owner, f"the attributes of {_title(owner)}"))

    def _visit(self, value: Any, origin: Origin) -> None:
        if isinstance(value, Tensor):
            if vars(value):  # the tracer sees to the numbers of those that are read
                self._add_namespace(value, vars(value))
        elif isinstance(value, types.ModuleType):
            if (author := author_of(value.__name__)) != "accelerator":
                self._add_namespace(value, vars(value), is_library=author != "user")
        elif isinstance(value, type):
            if value.__module__ != "builtins":
                (entries,) = gc.get_referents(vars(value))  # the dict behind the read-only view of it
                self._add_namespace(value, entries, is_library=author_of(value.__module__) == "library")
                self._pending.extend((base, origin) for base in value.__bases__)
        elif isinstance(value, types.FunctionType):
            self._visit_function(value, origin)
        else:
            contents = list(self._contents(value, origin))
            self._pending.extend((item, origin) for item in contents)

    def _visit_function(self, function: types.FunctionType, origin: Origin) -> None:
        reads: list[tuple[Any, str]] = [(cell, "cell_contents") for cell in function.__closure__ or ()]
        if author_of(function.__module__) == "user":
            reads += [(function, name) for name in ("__code__", "__defaults__", "__kwdefaults__")]
            self._add_namespace(function, vars(function))
        for (holder, name), variable in zip(reads, (*function.__code__.co_freevars, *["defaults"] * 3), strict=False):
            where = Origin(origin.owner, f"the {variable} of {function.__qualname__}")
            self._pending.append((self.guard.add_attribute(holder, name, where), where))

    def _contents(self, value: Any, origin: Origin) -> Iterator[Any]:
        """Guards a container or an instance, and gives what it holds."""
        guard, kind = self.guard, type(value)
        if kind in _WRAPPERS:
            yield from (getattr(value, name) for name in _WRAPPERS[kind])
            return
        if isinstance(value, dict):
            guard.add_size(value, origin)
            yield from [guard.add_entry(value, key, origin) for key in dict.keys(value)]
        elif isinstance(value, list | deque):
            guard.add_size(value, origin)
            yield from [guard.add_item(value, index, origin) for index in range(len(value))]
        elif isinstance(value, tuple | frozenset):
            yield from value
        elif isinstance(value, set):
            guard.add_set(value, origin)
            yield from value
        elif isinstance(value, np.ndarray):
            guard.add_array(value, origin)
            yield from value.flat if value.dtype == object else ()
        elif isinstance(value, types.MappingProxyType):
            yield from gc.get_referents(value)
        elif isinstance(value, weakref.ref):
            yield value()
        elif isinstance(value, ContextVar):
            guard.add_state(value, lambda variable: id(variable.get(None)), origin)
            yield value.get(None)
        elif isinstance(value, types.GeneratorType):
            self.generators[value.gi_code] = origin
            self.notable.add(value.gi_code)
        elif isinstance(value, attrgetter | methodcaller):
            self._every_name = True
        elif hasattr(kind, "cache_info") and isinstance(inner := value.__wrapped__, types.FunctionType):
            self.notable.add(inner.__code__)
            self._add_code(inner.__code__, inner.__globals__)  # it runs again when the cache is cleared
            yield inner
        elif isinstance(value, random.Random) or not (kind.__dictoffset__ or hasattr(kind, "__slots__")):
            self._guard_state(value, origin)
        yield from self._attributes(value, origin)

    def _guard_state(self, value: Any, origin: Origin) -> None:
        try:
            self.guard.add_state(value, _pickled, origin)
        except Exception:  # what cannot be pickled is left to the spot checks, unless every use changes it
            if isinstance(value, Iterator) and not origin.in_library:
                self.guard.add_state(value, lambda _: object(), origin)  # which never equals the last

    def _attributes(self, value: Any, origin: Origin) -> Iterator[Any]:
        kind = type(value)
        if author_of(kind.__module__) == "accelerator":
            yield getattr(value, "body", None)
        elif kind.__module__ not in ("builtins", "collections") or isinstance(value, Mapping):
            yield kind
            if isinstance(value, nn.Module):
                self.layers.append(value)
                self.guard.add_attribute(value, "__class__", origin)
            with suppress(TypeError):
                if isinstance(entries := vars(value), dict):
                    self._add_namespace(value, entries)
            for base in kind.__mro__ if hasattr(kind, "__slots__") else ():
                slots = [name for name, x in vars(base).items() if isinstance(x, types.MemberDescriptorType)]
                yield from [self.guard.add_attribute(value, x, Origin(value, f"{kind.__name__}.{x}")) for x in slots]


_MODULE_TABLES = frozenset(name for name, value in vars(nn.Module()).items() if isinstance(value, dict))


def _title(owner: Any) -> str:
    return (owner if isinstance(owner, type | types.ModuleType | types.FunctionType) else type(owner)).__name__


def _pickled(value: Any) -> bytes:
    """The state of an object that is written in C, such as a random generator or an iterator."""
    with warnings.catch_warnings(action="ignore"):
        return bytes(value.get_state().numpy()) if isinstance(value, torch.Generator) else pickle.dumps(value)
