"""Records the graph of one sample as a tape."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from closure.acceleration.addresses import flat
from closure.acceleration.arithmetic import Complex
from closure.acceleration.graph import Graph, Kind, Node, Substitutes, ancestors, aten, evaluate
from closure.acceleration.lowering import Lowering, runs_along_count
from closure.acceleration.routes import Unsupported, first_line
from closure.acceleration.tape import Shared, Tape, Value


class Ports(NamedTuple):
    """The blocks through which one step gets its carry and inputs, and gives its next carry and outputs."""

    carry: range
    inputs: range
    result: range
    outputs: range


class Shapes(NamedTuple):
    """Of one sample at one step."""

    carry: list[torch.Size]
    inputs: list[torch.Size]
    outputs: list[torch.Size]
    shared: list[torch.Size]


@dataclass
class Recording:
    """What a program needs beside its code."""

    shapes: Shapes
    # What depends on parameters but not on the sample, the nodes that lead to it, and whether it gets a gradient.
    shared: list[Node]
    shared_ancestors: list[Node]
    has_gradient: list[bool]

    def shared_values(self, substitutes: Substitutes | None = None) -> list[Tensor]:
        """Computed by PyTorch, under autograd."""
        return evaluate(self.shared_ancestors, self.shared, substitutes)


def record(graph: Graph, carried: int, dtype: torch.dtype) -> tuple[Recording, Tape, Ports]:
    """`graph` is of one sample, and its first `carried` inputs and results are the carry. Raises `Unsupported`."""
    steps = [node for node in graph.nodes[len(graph.inputs) :] if node.kind == Kind.PER_SAMPLE]
    last_user = {parent: node for node in steps for parent in node.parents} | dict.fromkeys(graph.results)
    trained = {node: _undetached(node) for node in graph.nodes if node.kind == Kind.TRAINED and node in last_user}
    by_count = {x for node in steps if node.name == "bmm" and runs_along_count(node.shape) for x in node.parents}
    sources, shared, positions, count = list(dict.fromkeys(trained.values())), [], {}, 0
    for node in sources:
        if node.dtype.to_real() not in (dtype, torch.bool):
            raise Unsupported(f"weights in {node.dtype} in a run in {dtype}", node.place)
        shared.append(stored := _as_stored(node, node in by_count))
        numbers = count + torch.arange(math.prod(stored.shape)).view(stored.shape)
        positions[node], count = numbers.movedim(-1, -3) if node in by_count else numbers, count + numbers.numel()
    if others := {node.dtype for node in (*graph.inputs, *graph.results)} - {dtype}:
        raise Unsupported(f"a state, inputs or outputs in both {dtype} and {others.pop()}")

    values: dict[Node, Any] = {node: node.tensor for node in graph.nodes if node.kind == Kind.CONSTANT}
    for node, source in trained.items():
        parts = [Shared(x, node.differentiable) for x in (positions[source] if node.dtype.is_complex else ())]
        values[node] = Complex(*parts) if parts else Shared(positions[source], node.differentiable)
    lowering = Lowering(tape := Tape(count), dtype)
    carry_port, carry_values = _input_port(tape, graph.inputs[:carried])
    input_port, input_values = _input_port(tape, graph.inputs[carried:])
    values.update(zip(graph.inputs, carry_values + input_values, strict=True))
    for node in steps:
        try:
            values[node] = lowering.lower(node, values.__getitem__)
        except Unsupported as unsupported:
            unsupported.place = node.place
            raise
        except Exception as error:  # a rule met a case that it was not written for
            raise Unsupported(f"this form of {node.name} ({first_line(error)})", node.place) from error
        for parent in {x for x in node.parents if last_user[x] is node}:
            del values[parent]
    results = [lowering.stored(values[node]) for node in graph.results]
    result_port, output_port = (_output_port(tape, part) for part in (results[:carried], results[carried:]))
    shapes = (*map(_shapes, (carry_values, input_values, results[carried:])), [torch.Size(x.shape) for x in shared])
    reached, nodes = _reached_by_gradient(graph), list(dict.fromkeys([*graph.nodes, *shared]))
    recording = Recording(Shapes(*shapes), shared, ancestors(nodes, shared), [node in reached for node in sources])
    return recording, tape, Ports(carry_port, input_port, result_port, output_port)


def _as_stored(node: Node, is_count_last: bool) -> Node:
    """Real numbers, in the order in which the kernels read them. PyTorch arranges them once for all steps."""
    if not node.dtype.is_complex and not is_count_last:
        return node

    def arranged(x: Tensor) -> Tensor:
        x = torch.stack([x.real, x.imag]) if x.is_complex() else x
        return x.movedim(-3, -1) if is_count_last else x

    shape = (2,) * node.dtype.is_complex + ((*node.shape[1:], node.shape[0]) if is_count_last else node.shape)
    return Node(Kind.TRAINED, shape, node.dtype.to_real(), node.differentiable, None, arranged, (node,), (), (node,))


def _undetached(node: Node) -> Node:
    return node.parents[0] if node.function is aten.detach.default else node


def _reached_by_gradient(graph: Graph) -> set[Node]:
    reached = set(graph.results)
    for node in reversed(graph.nodes):
        if node in reached and node.differentiable:
            reached.update(node.parents)
    return reached


def _shapes(values: list[Value]) -> list[torch.Size]:
    return [value.addresses.shape[1:] for value in values]


def _input_port(tape: Tape, nodes: list[Node]) -> tuple[range, list[Value]]:
    sizes = [math.prod(x.shape) for x in nodes]
    port = range(start := tape.allocate(sum(sizes)), start + sum(sizes))
    pieces = torch.arange(port.start, port.stop).split(sizes) if sizes else ()
    return port, [Value(piece.view(x.shape)) for piece, x in zip(pieces, nodes, strict=True)]


def _output_port(tape: Tape, values: list[Value]) -> range:
    sources = np.concatenate([np.empty(0, np.int64), *(flat(value.addresses) for value in values)])
    port = range(start := tape.allocate(len(sources)), start + len(sources))
    tape.transfer(np.arange(port.start, port.stop), sources)
    return port
