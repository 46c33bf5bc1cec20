"""Rewrites the graph of a batch as that of one sample, and thereby proves that samples are treated alone and alike.

Each operation has a rule for where the batch axis of its result is, and is declined if it works along that axis.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from closure.acceleration.causes import across_samples
from closure.acceleration.graph import Graph, Kind, Node, ancestors, aten, evaluate, substitute
from closure.acceleration.routes import Unsupported

# The position among its arguments of the axis or axes that an operation works along, and their default.
ALONG: dict[str, tuple[int, Any]] = {
    "slice": (1, 0), "select": (1, 0), "slice_scatter": (2, 0), "select_scatter": (2, 0), "cat": (1, 0),
    "stack": (1, 0), "flip": (1, ()), "roll": (2, ()), "index_select": (1, 0), "unfold": (1, 0), "sum": (1, ()),
    "mean": (1, ()), "_fft_r2c": (1, ()), "_fft_c2r": (1, ()), "_fft_c2c": (1, ()), "amax": (1, ()), "amin": (1, ()),
    "max": (1, ()), "min": (1, ()), "cumsum": (1, ()), "linalg_vector_norm": (2, ()),
}  # fmt: skip
# Besides those that PyTorch tags as pointwise.
ELEMENTWISE = {
    "detach", "_conj", "_neg_view", "_to_copy", "expand", "rsub", "hardtanh", "leaky_relu", "elu", "gelu",
    "softplus", "masked_fill", "complex",
}  # fmt: skip


class _Batch(NamedTuple):
    """Along `axis`, the sample's number changes every `inner` entries."""

    axis: int
    inner: int = 1


def one_sample(graph: Graph, batch: int) -> Graph:
    return graph if batch == 1 else _Rewriter(graph, batch).result


class _Rewriter:
    def __init__(self, graph: Graph, batch: int) -> None:
        self._graph, self._batch, self.result = graph, batch, Graph()
        self._new: dict[Node, Node] = {}
        self._where: dict[Node, _Batch] = {}
        for node in graph.inputs:
            self._where[node] = _Batch(0)
            self._new[node] = self.result.input((1, *node.shape[1:]), node.dtype, node.differentiable)
        for node in graph.nodes[len(graph.inputs) :]:
            if node.kind == Kind.PER_SAMPLE:
                self._new[node] = self._rewrite(node)
        self.result.finish([self._operand(node, _Batch(0), node) for node in graph.results])

    def _rewrite(self, node: Node) -> Node:
        where, operands = self._rule(node)
        self._where[node], shape = where, self._shrunk(node.shape, where)
        new = {x: self._operand(x, operands.get(x), node) for x in node.parents}
        if node.name in ("reshape", "expand"):
            return getattr(self.result, node.name)(new[node.args[0]], shape, node.place)
        args, kwargs = substitute((node.args, node.kwargs), Node, new.get)
        return self.result.call(node.function, args, kwargs, shape, node.dtype, node.place)

    def _shrunk(self, shape: Sequence[int], where: _Batch) -> tuple[int, ...]:
        return tuple(size // self._batch if axis == where.axis else size for axis, size in enumerate(shape))

    def _rule(self, node: Node) -> tuple[_Batch, dict[Node, _Batch]]:
        """Where the batch is in the result, and where it must be in each operand that has it."""
        name, args = node.name, node.args
        source = next(x for x in node.parents if x.kind == Kind.PER_SAMPLE)
        where, rank = self._where[source], len(source.shape)
        if name in ALONG:
            return self._along(node, source)
        if name in ELEMENTWISE or _is_pointwise(node.function):
            result = where._replace(axis=where.axis + len(node.shape) - rank)
            return result, _broadcast(node.parents, node, result)
        if name in ("mm", "addmm", "bmm"):
            (left, right), rows = args[-2:], int(name == "bmm")
            is_of_two = left in self._where and right in self._where
            if (is_of_two and self._where[left].axis <= rows) or where.axis < rows:
                raise Unsupported("a matrix product other than of the state with weights", node.place)
            factor = max((left, right), key=lambda x: x.kind)
            result = self._where.get(factor, where)._replace(axis=rows + (factor is right))
            return result, {**_broadcast(args[:-2], node, result), factor: result}
        if any(x.kind == Kind.PER_SAMPLE for x in node.parents[1:]):
            raise Unsupported(f"{name} with weights or indices that depend on the state", node.place)
        if name == "view_as_real" or (name == "view_as_complex" and where.axis < rank - 1):
            return where, {source: where}
        if name == "reshape":
            return self._reshaped(node, source), {source: where}
        if name in ("t", "transpose", "permute"):
            return where._replace(axis=_order(name, args, rank).index(where.axis)), {source: where}
        if where.axis in _touched_axes(node, rank):
            raise across_samples(f"{name} along the batch axis", node.place)
        return where._replace(axis=where.axis + (len(node.shape) - rank) * (name == "repeat")), {source: where}

    def _along(self, node: Node, source: Node) -> tuple[_Batch, dict[Node, _Batch]]:
        name, where, (position, default) = node.name, self._where[source], ALONG[node.name]
        given = node.args[position] if len(node.args) > position else dict(node.kwargs).get("dim", default)
        if isinstance(given, Node) or (name == "index_select" and node.args[2].kind != Kind.CONSTANT):
            raise Unsupported(f"this form of {name}", node.place)
        # Axes are counted in whichever of the operands and the result has the most.
        data = node.parents[:1] if name == "index_select" else node.parents
        rank = len(node.shape) if name in ("stack", "select_scatter") else len(source.shape)
        axes = sorted(axis % rank for axis in ([given] if isinstance(given, int) else given or range(rank)))
        kept = [axis for axis in range(rank) if axis not in axes]
        axis = where.axis if len(source.shape) == rank else kept[where.axis]
        if axis in axes:
            raise across_samples(f"{name} along the batch axis", node.place)

        def within(x: Node) -> _Batch:
            return where._replace(axis=kept.index(axis) if len(x.shape) < rank else axis)

        if node.dtype is None:
            raise Unsupported(name, node.place)
        return within(node), {x: within(x) for x in data if x.shape != (0,)}

    def _reshaped(self, node: Node, source: Node) -> _Batch:
        where = self._where[source]
        stride = where.inner * math.prod(source.shape[where.axis + 1 :])
        for axis, size in enumerate(node.shape):
            after = math.prod(node.shape[axis + 1 :])
            if not stride and axis == where.axis and size == source.shape[axis]:  # an empty tensor
                return where
            if stride and stride % after == 0 and size * after % (stride * self._batch) == 0:
                return _Batch(axis, stride // after)
        raise across_samples("a reshape that splits the batch axis", node.place)

    def _operand(self, node: Node, where: _Batch | None, user: Node) -> Node:
        if node.kind == Kind.PER_SAMPLE:
            if self._where[node] != where:
                raise across_samples(f"{user.name} of different samples", user.place)
            return self._new[node]
        if where is None:
            return self._copied(node)
        if not node.shape or node.shape[where.axis] % (self._batch * where.inner):
            raise across_samples("a result without the batch axis", user.place)
        # A tensor that does not depend on the state, but spans the batch, must be the same for every sample.
        shape = (*node.shape[: where.axis], -1, self._batch, where.inner, *node.shape[where.axis + 1 :])
        shape = tuple(node.shape[where.axis] // (self._batch * where.inner) if x < 0 else x for x in shape)
        values = self._typical_values(node).reshape(shape)
        first = values.narrow(where.axis + 1, 0, 1)
        if not ((values == first) | (values.isnan() & first.isnan())).all():
            raise across_samples("a constant or a weight that differs between samples", user.place)
        graph, shrunk = self.result, self._shrunk(node.shape, where)
        if node.kind == Kind.CONSTANT:
            return graph.constant(first.reshape(shrunk))
        if node.name == "expand" and _broadcast(node.parents, node, where) == {}:
            return graph.expand(self._copied(node.parents[0]), shrunk)
        arguments = (graph.reshape(self._copied(node), shape), where.axis + 1, 0, 1)
        return graph.reshape(graph.call(aten.slice.Tensor, arguments, (), first.shape, node.dtype), shrunk)

    def _typical_values(self, node: Node) -> Tensor:
        """With random weights, as the present ones may be all alike."""
        nodes, generator = ancestors(self._graph.nodes, [node]), torch.Generator().manual_seed(0)
        weights = [x.tensor for x in nodes if x.kind == Kind.TRAINED and x.tensor is not None]
        with torch.no_grad():
            random = {id(x): torch.rand(x.shape, dtype=x.dtype, generator=generator) for x in weights}
            return evaluate(nodes, [node], random)[0]

    def _copied(self, wanted: Node) -> Node:
        graph, new = self.result, self._new
        for node in [] if wanted in new else ancestors(self._graph.nodes, [wanted]) if wanted.parents else [wanted]:
            if node.tensor is None:
                args, kwargs = substitute((node.args, node.kwargs), Node, new.get)
                new[node] = graph.call(node.function, args, kwargs, node.shape, node.dtype, node.place)
            elif node.kind == Kind.TRAINED:
                new[node] = graph.weight(node.tensor, node.differentiable)
            else:
                new[node] = graph.constant(node.tensor)
        return new[wanted]


def _is_pointwise(function: Any) -> bool:
    overloads = [getattr(function, name) for name in function.overloads()] if hasattr(function, "overloads") else []
    return any(torch.Tag.pointwise in getattr(x, "tags", ()) for x in (function, *overloads))


def _broadcast(operands: Sequence[Node], result: Node, where: _Batch) -> dict[Node, _Batch]:
    """Axes line up from the right, and one of length 1 is the same for every sample."""
    axes = {x: where.axis + len(x.shape) - len(result.shape) for x in operands}
    return {x: where._replace(axis=axis) for x, axis in axes.items() if axis >= 0 and x.shape[axis] > 1}


def _order(name: str, args: Sequence[Any], rank: int) -> list[int]:
    if name == "permute":
        return [axis % rank for axis in args[1]]
    order, (first, second) = list(range(rank)), args[1:] or (0, -1)
    order[first], order[second] = order[second], order[first]
    return order


def _touched_axes(node: Node, rank: int) -> Sequence[int]:
    name, args = node.name, node.args
    if name == "convolution":
        return range(1, rank)
    if name.startswith(("constant_pad", "reflection_pad", "replication_pad")):
        return [rank - 1 - index // 2 for index, width in enumerate(args[1]) if width]
    if name == "repeat":
        return [axis for axis, count in enumerate(args[1][-rank:]) if count != 1]
    if name == "index":
        indexed = [axis for axis, index in enumerate(args[1]) if index is not None]
        if indexed[-1] - indexed[0] < len(indexed):  # else the indexed axes move to the front
            return range(indexed[0], rank)
    raise Unsupported(name, node.place)
