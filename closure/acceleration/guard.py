"""Says whether anything on a list has changed. It runs before every scan, so each kind is one loop in C."""

import gc
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import compress
from operator import attrgetter, call, getitem, is_
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_MISSING = object()
_requires_grad = attrgetter("requires_grad")


def _dicts_have_versions() -> bool:
    """Whether this Python counts every write to an instance's dict, also once it has specialised the code."""
    holder = type("Holder", (), {})()
    holder.value, versions = None, set()
    for turn in range(100):
        holder.value = turn
        versions.add(_dict_version(vars(holder)))
    return len(versions) == 100


_dict_version: Callable[[Any], int] = getattr(torch._C._dynamo.guards, "dict_version", id)
_DICTS_HAVE_VERSIONS = _dicts_have_versions()


class Origin(NamedTuple):
    """The object that holds a value, and what the user calls the value."""

    owner: Any
    name: str
    in_library: bool = False


class _Column:
    """Values that `read` gave for some arguments. They are compared by identity, or else by equality."""

    def __init__(self, read: Callable[..., Any], arity: int, by_identity: bool = False) -> None:
        self.read, self.by_identity = read, by_identity
        self.arguments: list[list[Any]] = [[] for _ in range(arity)]
        self.values: list[Any] = []
        self.origins: list[Origin] = []

    def add(self, origin: Origin, *arguments: Any) -> Any:
        self.values.append(self.read(*arguments))
        self.origins.append(origin)
        for column, argument in zip(self.arguments, arguments, strict=True):
            column.append(argument)
        return self.values[-1]

    def holds(self) -> bool:
        now = map(self.read, *self.arguments, strict=True)
        return all(map(is_, now, self.values, strict=True)) if self.by_identity else list(now) == self.values

    def changes(self) -> Iterator[tuple[int, tuple[Any, ...]]]:
        for index, (value, *arguments) in enumerate(zip(self.values, *self.arguments, strict=True)):
            now = _MISSING
            with suppress(Exception):
                now = self.read(*arguments)
            comparable = not self.by_identity or (type(now) is type(value) and type(now) in (int, float, str))
            if now is not value and not (comparable and now == value):
                yield index, tuple(arguments)

    def drop_changes(self) -> None:
        changed = {index for index, _ in self.changes()}
        kept = [index not in changed for index in range(len(self.values))]
        for column in (self.values, self.origins, *self.arguments):
            column[:] = compress(column, kept)


class _EmptyColumn(_Column):
    """Most containers are a layer's empty tables of hooks."""

    def holds(self) -> bool:
        return not any(self.arguments[0])


class Guard:
    """Each `add_` method notes a value as it is now. Those that follow a reference return it."""

    def __init__(self) -> None:
        self._entries = _Column(dict.get, 2, by_identity=True)
        self._items = _Column(getitem, 2, by_identity=True)
        self._attributes = _Column(getattr, 3, by_identity=True)
        self._empties = _EmptyColumn(len, 1)
        self._dict_sizes = _Column(len, 1)
        self._list_sizes = _Column(len, 1)
        self._members = _Column(frozenset, 1)
        self._bytes = _Column(np.ndarray.tobytes, 1)
        self._states = _Column(call, 2)
        self._addresses = _Column(Tensor.data_ptr, 1)
        self._flags = _Column(_requires_grad, 1)
        self._forms = _Column(Tensor.stride, 1)
        # These arrays do not own their memory, so they may be read only after the addresses were found unchanged.
        self._tensor_bytes = _Column(np.ndarray.tobytes, 1)
        self._columns = [column for column in vars(self).values() if isinstance(column, _Column)]
        self._known: set[tuple[int, Any]] = set()
        self._copies: dict[int, Any] = {}
        self._kept: list[Tensor] = []
        self._dicts: list[dict[Any, Any]] = []
        self._quick: list[_Column] = []
        self._versions: list[int] | None = None

    def __len__(self) -> int:
        return sum(len(column.values) for column in self._columns)

    def add_entry(self, entries: dict[Any, Any], key: Any, origin: Origin) -> Any:
        if (id(entries), key) not in self._known:
            self._known.add((id(entries), key))
            self._entries.add(origin, entries, key)
        return dict.get(entries, key)

    def add_item(self, sequence: Any, index: int, origin: Origin) -> Any:
        return self._items.add(origin, sequence, index)

    def add_attribute(self, holder: Any, name: str, origin: Origin) -> Any:
        try:
            return self._attributes.add(origin, holder, name, _MISSING)
        except ValueError:  # a cell that is still empty
            return self.add_state(holder, lambda cell: cell == type(cell)(), origin)

    def add_size(self, container: Any, origin: Origin) -> None:
        self._copies[id(container)] = dict(dict.items(container)) if isinstance(container, dict) else list(container)
        sizes = self._dict_sizes if isinstance(container, dict) else self._list_sizes
        (sizes if len(container) else self._empties).add(origin, container)

    def add_set(self, members: set[Any], origin: Origin) -> None:
        self._members.add(origin, members)

    def add_array(self, array: NDArray[Any], origin: Origin) -> None:
        self._bytes.add(origin, array)

    def add_state(self, value: Any, read: Callable[[Any], Any], origin: Origin) -> None:
        self._states.add(origin, read, value)

    def add_tensor(self, tensor: Tensor) -> None:
        """The values of a trained tensor may change, since they are read on every call."""
        origin = Origin(None, "a parameter" if tensor.requires_grad else "a buffer or another constant tensor")
        self._kept.append(tensor.detach())  # so that no other memory gets its address
        self._addresses.add(origin, tensor)
        self._flags.add(origin, tensor)
        if not tensor.requires_grad:
            self._forms.add(origin, tensor)
            # Its bytes are viewed through DLPack, since `numpy` would forbid the user to resize it.
            plain = tensor.conj() if tensor.is_conj() else tensor
            self._tensor_bytes.add(origin, np.from_dlpack(plain.view(torch.int16) if plain.itemsize == 2 else plain))

    def holds(self) -> bool:
        """To be asked only once the list is complete. Dicts are read only if one of them was written to."""
        if not self._quick:
            holders = (*self._entries.arguments[0], *self._dict_sizes.arguments[0])
            self._dicts = list({id(x): x for x in holders}.values())
            self._quick = [x for x in self._columns if x.values and x not in (self._entries, self._dict_sizes)]
        versions = list(map(_dict_version, self._dicts)) if _DICTS_HAVE_VERSIONS else None
        if versions is not None and versions == self._versions:
            return self._hold(self._quick)
        holds = self._hold(self._columns)
        self._versions = versions if holds else None
        return holds

    def _hold(self, columns: list[_Column]) -> bool:
        for column in columns:
            try:
                if column.holds():
                    continue
            except Exception:  # an item is gone, or a state can no longer be read
                return False
            if next(column.changes(), None):  # a number may have been replaced by an equal one
                return False
        return True

    def first_change(self) -> Origin | None:
        return next((column.origins[index] for column in self._columns for index, _ in column.changes()), None)

    def drop_changes(self) -> None:
        """From now on, ignores what has changed so far."""
        if not self._addresses.holds():
            self._columns.remove(self._tensor_bytes)
        for column in self._columns:
            column.drop_changes()

    @property
    def can_restore(self) -> bool:
        return not self._states.values

    def restore(self) -> None:
        """Puts back what Python code has changed in containers, attributes and arrays."""
        columns = (self._dict_sizes, self._list_sizes, self._empties)
        resized = [(c.origins[i], x) for c in columns for i, (x,) in c.changes()]
        for origin, container in resized:
            copy = self._copies[id(container)]
            if isinstance(container, dict):
                for key in container.keys() | copy.keys():
                    _put(origin, container, key, copy.get(key, _MISSING))
            elif not origin.in_library:
                container.clear()
                container.extend(copy)
        for column in (self._entries, self._items):
            for index, (container, key) in list(column.changes()):
                _put(column.origins[index], container, key, column.values[index])
        for index, (holder, name, _) in list(self._attributes.changes()):
            value = self._attributes.values[index]
            delattr(holder, name) if value is _MISSING else setattr(holder, name, value)
        for index, (members,) in list(self._members.changes()):
            members.clear()
            members.update(self._members.values[index])
        for index, (array,) in list(self._bytes.changes()):
            array[...] = np.frombuffer(self._bytes.values[index], array.dtype).reshape(array.shape)


def _put(origin: Origin, container: Any, key: Any, value: Any) -> None:
    owner = origin.owner
    # What a library does to itself, as when torch.compile starts, is left alone.
    if origin.in_library or (isinstance(container, dict) and container.get(key, _MISSING) is value):
        return
    if isinstance(owner, type) and gc.get_referents(vars(owner))[0] is container:
        # A class must be told, or it serves stale attributes.
        delattr(owner, key) if value is _MISSING else setattr(owner, key, value)
    elif value is _MISSING:
        del container[key]
    else:
        container[key] = value
