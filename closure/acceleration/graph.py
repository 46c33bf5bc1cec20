"""One step as a list of ATen operations, none of which writes in place."""

import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import zip_longest
from typing import Any

import torch
from torch import Tensor

from closure.acceleration.routes import Place

aten = torch.ops.aten
# Tensors to use in place of trained ones, by the id of those.
Substitutes = Mapping[int, Tensor]
_NESTS = (list, tuple)


class Kind(IntEnum):
    """What a tensor depends on. A result has the highest kind among its arguments."""

    CONSTANT = 0
    TRAINED = 1
    PER_SAMPLE = 2


@dataclass(eq=False, slots=True)
class Node:
    """A tensor with the call that gave it. A constant or a parameter has a `tensor` instead, and an input neither."""

    kind: Kind
    shape: tuple[int, ...]
    dtype: Any  # None for a list of tensors
    differentiable: bool = False
    tensor: Tensor | None = None
    function: Any = None
    args: tuple[Any, ...] = ()
    kwargs: tuple[tuple[str, Any], ...] = ()
    parents: tuple[Node, ...] = ()
    place: Place | None = None

    @property
    def name(self) -> str:
        return str(getattr(self.function, "__name__", "")).partition(".")[0]

    def arguments(self, value_of: Callable[[Node], Any]) -> tuple[Sequence[Any], dict[str, Any]]:
        return substitute(self.args, Node, value_of), dict(substitute(self.kwargs, Node, value_of))


def substitute(nest: Any, kind: Any, replacement: Callable[[Any], Any]) -> Any:
    """Nested lists and tuples as tuples, with each instance of `kind` replaced."""
    if isinstance(nest, kind):
        return replacement(nest)
    if not isinstance(nest, _NESTS):
        return nest
    items = []
    for item in nest:  # this runs several times for each operation, so a leaf gets no call of its own
        if isinstance(item, kind):
            item = replacement(item)
        elif isinstance(item, _NESTS):
            item = substitute(item, kind, replacement) if item else ()
        items.append(item)
    return tuple(items)


def instances(nest: Any, kind: Any) -> list[Any]:
    found: list[Any] = []
    substitute(nest, kind, found.append)
    return found


def ancestors(nodes: list[Node], wanted: Sequence[Node]) -> list[Node]:
    needed = set(wanted)
    for node in reversed(nodes):
        if node in needed:
            needed.update(node.parents)
    return [node for node in nodes if node in needed]


def evaluate(nodes: list[Node], wanted: Sequence[Node], substitutes: Substitutes | None = None) -> list[Tensor]:
    """Runs nodes that depend on no input in PyTorch."""
    values: dict[Node, Any] = {}
    for node in nodes:
        if node.function:
            args, kwargs = node.arguments(values.__getitem__)
            values[node] = node.function(*args, **kwargs)
        else:
            values[node] = substitutes.get(id(node.tensor), node.tensor) if substitutes else node.tensor
    return [values[node] for node in wanted]


class Graph:
    """Builds a list of nodes in which equal constants, and equal calls, are one node."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.inputs: list[Node] = []
        self.results: list[Node] = []
        self._known: dict[Hashable, Node] = {}

    def input(self, shape: Sequence[int], dtype: torch.dtype, differentiable: bool) -> Node:
        node = Node(Kind.PER_SAMPLE, tuple(shape), dtype, differentiable)
        self.inputs.append(node)
        return self._add(len(self.inputs), node)

    def weight(self, tensor: Tensor, differentiable: bool) -> Node:
        node = Node(Kind.TRAINED, tuple(tensor.shape), tensor.dtype, differentiable, tensor)
        return self._add(("weight", id(tensor)), node)

    def constant(self, tensor: Tensor) -> Node:
        """A copy of the values that `tensor` has now."""
        copy = tensor.detach().clone(memory_format=torch.contiguous_format)
        digest = hashlib.sha256(copy.reshape(-1).view(torch.uint8).numpy().data).digest() if copy.numel() else b""
        node = Node(Kind.CONSTANT, tuple(copy.shape), copy.dtype, False, copy)
        return self._add((digest, node.shape, node.dtype), node)

    def call(
        self, function: Any, args: Any, kwargs: Any, shape: Sequence[int], dtype: Any, place: Place | None = None
    ) -> Node:
        """`kwargs` are pairs. The result has this `shape` and `dtype`."""
        args, kwargs = substitute((args, kwargs), (), id)
        parents = tuple(instances((args, kwargs), Node))
        kind = max(parent.kind for parent in parents)
        continuous = dtype is None or dtype.is_floating_point or dtype.is_complex
        differentiable = continuous and function is not aten.detach.default and any(p.differentiable for p in parents)
        node = Node(kind, tuple(shape), dtype, differentiable, None, function, args, kwargs, parents, place)
        if kind == Kind.CONSTANT and dtype is not None:
            return self.constant(evaluate([*parents, node], [node])[0])
        # As arguments, 1, 1.0 and True are equal, and so are 0.0 and -0.0.
        return self._add((function, substitute((args, kwargs), float | bool, repr), dtype), node)

    def reshape(self, node: Node, shape: Sequence[int], place: Place | None = None) -> Node:
        same = node.shape == tuple(shape)
        return node if same else self.call(aten.reshape.default, (node, tuple(shape)), (), shape, node.dtype, place)

    def expand(self, node: Node, shape: Sequence[int], place: Place | None = None) -> Node:
        same = node.shape == tuple(shape)
        return node if same else self.call(aten.expand.default, (node, tuple(shape)), (), shape, node.dtype, place)

    def detach(self, node: Node) -> Node:
        return self.call(aten.detach.default, (node,), (), node.shape, node.dtype) if node.differentiable else node

    def finish(self, results: list[Node]) -> None:
        """Drops what the results do not depend on."""
        self.results, self.nodes = results, ancestors(self.nodes, [*self.inputs, *results])
        kept = set(self.nodes)
        self._known = {key: node for key, node in self._known.items() if node in kept}

    def weights(self) -> list[Tensor]:
        return [node.tensor for node in self.nodes if node.kind == Kind.TRAINED and node.tensor is not None]

    def signature(self) -> Hashable:
        """Equal for two graphs only if they compute the same from the same parameters."""
        numbers = {node: str(number) for number, node in enumerate(self.nodes)}
        calls = tuple((substitute(key, Node, numbers.get), node.shape, node.dtype) for key, node in self._known.items())
        return calls, tuple(numbers[node] for node in self.results)

    def first_difference(self, other: Graph) -> Node | None:
        """The first call on the state, of either graph, that the other does not make in the same way."""
        calls = ([x for x in graph.nodes if x.kind == Kind.PER_SAMPLE and x.function] for graph in (self, other))
        for pair in zip_longest(*calls):
            forms = [x and (x.function, substitute(x.args, Node, lambda parent: parent.shape)) for x in pair]
            if forms[0] != forms[1]:
                return max(filter(None, pair), key=lambda x: bool(x.place and x.place.file))
        return None

    def _add(self, key: Hashable, node: Node) -> Node:
        if self._known.setdefault(key, node) is node:
            self.nodes.append(node)
        return self._known[key]
