"""Watches a function run and lists the ATen operations that its results depend on.

`make_fx` gives the same list but takes ten times as long, so it is kept for code that writes in place.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from operator import getitem
from typing import Any

import torch
from torch import Tensor
from torch._decomp import get_decompositions
from torch.utils._python_dispatch import TorchDispatchMode

from closure.acceleration.tape import Unsupported


class Kind(IntEnum):
    """What a tensor depends on. A result has the highest kind among its arguments."""

    CONSTANT = 0
    TRAINED = 1
    PER_SAMPLE = 2


@dataclass(eq=False, slots=True)
class Node:
    """A tensor, or a list of them, with the call that gave it. Inputs, parameters and buffers have no call."""

    example: Any
    kind: Kind
    function: Any = None
    args: tuple[Any, ...] = ()
    kwargs: tuple[tuple[str, Any], ...] = ()
    parents: tuple["Node", ...] = ()

    def arguments(self, value_of: Callable[["Node"], Any]) -> tuple[Sequence[Any], dict[str, Any]]:
        return substitute(self.args, Node, value_of), dict(substitute(self.kwargs, Node, value_of))


def substitute(nest: Any, kind: Any, replacement: Callable[[Any], Any]) -> Any:
    """Nested lists and tuples as tuples, with each instance of `kind` replaced."""
    if isinstance(nest, kind):
        return replacement(nest)
    return tuple([substitute(item, kind, replacement) for item in nest]) if isinstance(nest, list | tuple) else nest


class _Mutation(Exception):
    pass


class _Tracer(TorchDispatchMode):
    def __init__(self, inputs: Sequence[Tensor], decomposed: Sequence[Any]) -> None:
        super().__init__()
        self.nodes = [Node(tensor, Kind.PER_SAMPLE) for tensor in inputs]
        self._by_tensor = {id(node.example): node for node in self.nodes}
        self._by_call: dict[Hashable, Node] = {}
        self._alive: list[Any] = []  # so that no id is used twice
        self._decompositions = get_decompositions(decomposed)

    def node_of(self, tensor: Tensor) -> Node:
        if id(tensor) not in self._by_tensor:
            self.nodes.append(Node(tensor, Kind.TRAINED if tensor.requires_grad else Kind.CONSTANT))
            self._by_tensor[id(tensor)] = self.nodes[-1]
        return self._by_tensor[id(tensor)]

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        with self:
            result = self._decompositions.get(function, function.decompose)(*args, **kwargs)
        if result is not NotImplemented:
            return result
        if function._schema.is_mutable:
            raise _Mutation
        if torch.Tag.nondeterministic_seeded in function.tags:
            raise Unsupported("random numbers")
        parents: list[Node] = []

        def parent(tensor: Tensor) -> Node:
            parents.append(self.node_of(tensor))
            return parents[-1]

        call = (function, *substitute((args, tuple(kwargs.items())), Tensor, parent))
        result = function(*args, **kwargs)
        node = self._add(result, call, tuple(parents))
        if isinstance(result, list | tuple):
            for index, item in enumerate(result):
                self._add(item, (getitem, (node, index), ()), (node,))
        elif not isinstance(result, Tensor) and node.kind != Kind.CONSTANT:
            raise Unsupported("control flow that depends on the state or the parameters")
        return result

    def _add(self, result: Any, call: tuple[Any, Any, Any], parents: tuple[Node, ...]) -> Node:
        """A call that was made before gives the same node."""
        kind = max((parent.kind for parent in parents), default=Kind.CONSTANT)
        # The dtype is part of the key because 1 and 1.0 are equal as arguments.
        key = (call, getattr(result, "dtype", None))
        if key not in self._by_call:
            self._by_call[key] = Node(result, kind, *call, parents)
            self.nodes.append(self._by_call[key])
        self._alive.append(result)
        self._by_tensor[id(result)] = self._by_call[key]
        return self._by_call[key]


def trace(
    function: Callable[..., list[Tensor]], inputs: Sequence[Tensor], decomposed: Sequence[Any]
) -> tuple[list[Node], list[Node]]:
    """The nodes in order, starting with the inputs, and those of the results."""

    def watch(functional: Callable[..., list[Tensor]]) -> tuple[list[Node], list[Node]]:
        with _Tracer(inputs, decomposed) as tracer:
            results = [tracer.node_of(tensor) for tensor in functional(*inputs)]
        return ancestors(tracer.nodes, [*tracer.nodes[: len(inputs)], *results]), results

    try:
        return watch(function)
    except _Mutation:
        from torch.fx.experimental.proxy_tensor import make_fx
    try:
        # Only in a graph does functionalize reach the writes inside operators such as circular padding.
        return watch(torch.func.functionalize(make_fx(function)(*inputs)))
    except (_Mutation, RuntimeError) as error:
        raise Unsupported("writes to buffers") from error


def ancestors(nodes: list[Node], wanted: Sequence[Node]) -> list[Node]:
    needed = set(wanted)
    for node in reversed(nodes):
        if node in needed:
            needed.update(node.parents)
    return [node for node in nodes if node in needed]
