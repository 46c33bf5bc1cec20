"""Records the graph of one sample as a tape."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from closure.acceleration.graph import Graph, Kind, Node, Substitutes, ancestors, aten, evaluate
from closure.acceleration.instructions import Addresses
from closure.acceleration.lowering import Lowering
from closure.acceleration.routes import Unsupported, first_line
from closure.acceleration.tape import Shared, Tape, Transfer, Value, flat


class Ports(NamedTuple):
    """The blocks through which one step gets its carry and inputs, and gives its next carry and outputs."""

    carry: Addresses
    inputs: Addresses
    result: Addresses
    outputs: Addresses


class Shapes(NamedTuple):
    """Of one sample at one step."""

    carry: list[torch.Size]
    inputs: list[torch.Size]
    outputs: list[torch.Size]
    shared: list[torch.Size]


@dataclass
class Recording:
    tape: Tape
    ports: Ports
    shapes: Shapes
    # What depends on parameters but not on the sample, the nodes that lead to it, and whether it gets a gradient.
    shared: list[Node]
    shared_ancestors: list[Node]
    has_gradient: list[bool]

    def shared_values(self, substitutes: Substitutes | None = None) -> list[Tensor]:
        """Computed by PyTorch, under autograd."""
        return evaluate(self.shared_ancestors, self.shared, substitutes)


def record(graph: Graph, carried: int, dtype: torch.dtype) -> Recording:
    """`graph` is of one sample, and its first `carried` inputs and results are the carry. Raises `Unsupported`."""
    steps = [node for node in graph.nodes[len(graph.inputs) :] if node.kind == Kind.PER_SAMPLE]
    used = {*graph.results, *(parent for node in steps for parent in node.parents)}
    trained = {node: _undetached(node) for node in graph.nodes if node.kind == Kind.TRAINED and node in used}
    shared, positions, count = list(dict.fromkeys(trained.values())), {}, 0
    for node in shared:
        if node.dtype not in (dtype, torch.bool):
            raise Unsupported(f"weights in {node.dtype} in a run in {dtype}", node.place)
        positions[node] = count + torch.arange(math.prod(node.shape)).view(node.shape)
        count += positions[node].numel()
    if others := {node.dtype for node in (*graph.inputs, *graph.results)} - {dtype}:
        raise Unsupported(f"a state, inputs or outputs in both {dtype} and {others.pop()}")

    values: dict[Node, Any] = {node: node.tensor for node in graph.nodes if node.kind == Kind.CONSTANT}
    values |= {node: Shared(positions[source], node.differentiable) for node, source in trained.items()}
    lowering = Lowering(Tape(count), dtype)
    carry_port, carry_values = _input_port(lowering.tape, graph.inputs[:carried])
    input_port, input_values = _input_port(lowering.tape, graph.inputs[carried:])
    values.update(zip(graph.inputs, carry_values + input_values, strict=True))
    for node in steps:
        try:
            values[node] = lowering.lower(node, values.__getitem__)
        except Unsupported as unsupported:
            unsupported.place = node.place
            raise
        except Exception as error:  # a rule met a case that it was not written for
            raise Unsupported(f"this form of {node.name} ({first_line(error)})", node.place) from error
    stored = [lowering.stored(values[node]) for node in graph.results]
    result_port, output_port = (_output_port(lowering.tape, part) for part in (stored[:carried], stored[carried:]))
    shapes = (*map(_shapes, (carry_values, input_values, stored[carried:])), [torch.Size(x.shape) for x in shared])
    reached = _reached_by_gradient(graph)
    return Recording(
        lowering.tape,
        Ports(carry_port, input_port, result_port, output_port),
        Shapes(*shapes),
        shared,
        ancestors(graph.nodes, shared),
        [node in reached for node in shared],
    )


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


def _input_port(tape: Tape, nodes: list[Node]) -> tuple[Addresses, list[Value]]:
    sizes = [math.prod(x.shape) for x in nodes]
    port = tape.allocate(sum(sizes))
    pieces = torch.from_numpy(port).split(sizes) if sizes else ()
    return port, [Value(piece.view(x.shape)) for piece, x in zip(pieces, nodes, strict=True)]


def _output_port(tape: Tape, values: list[Value]) -> Addresses:
    port = tape.allocate(sum(value.addresses.numel() for value in values))
    if values:
        tape.nodes.append(Transfer(port, np.concatenate([flat(value.addresses) for value in values])))
    return port
