"""Records the body of a scan on one sample, as a tape."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from closure.acceleration.instructions import Addresses
from closure.acceleration.lowering import DECOMPOSED, Lowering
from closure.acceleration.tape import Shared, Tape, Transfer, Unsupported, Value, flat
from closure.acceleration.tracing import Kind, Node, ancestors, trace
from closure.loops import Body, NotRecordable, Tensors, plain_scan, scanning_with

# An inner scan up to this long is written out in the recording. A longer one is accelerated on its own.
LONGEST_INLINED_SCAN = 8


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
    # Computes, under autograd, whatever depends on parameters but not on the sample.
    shared_values: Callable[[], list[Tensor]]
    # Tensors whose values are built into the tape, each with the version that it had.
    constants: list[tuple[Tensor, int]]


def inlined_scan(body: Body, carry: Tensors, inputs: Tensors, checkpoint: bool) -> tuple[Tensors, Tensors]:
    if inputs[0].shape[1] > LONGEST_INLINED_SCAN:
        raise NotRecordable
    return plain_scan(body, carry, inputs, False)


def record(body: Body, carry: Tensors, inputs: Tensors) -> Recording:
    """`carry` and `inputs` are one step's. Raises `NotRecordable` or `Unsupported`."""
    carried = len(carry)
    examples = [x[:1].detach().clone(memory_format=torch.contiguous_format) for x in (*carry, *inputs)]

    def flat_body(*tensors: Tensor) -> list[Tensor]:
        result, outputs = body(tensors[:carried], tensors[carried:])
        return [*result, *outputs]

    with scanning_with(inlined_scan, recording=True):
        flat_body(*examples)  # fills the caches of coefficients, which are then plain constants
        nodes, results = trace(flat_body, examples, DECOMPOSED)
    steps = [node for node in nodes[len(examples) :] if node.kind == Kind.PER_SAMPLE]
    used = {*results, *(parent for node in steps for parent in node.parents)}
    boundary = [node for node in nodes if node.kind == Kind.TRAINED and node in used]
    shared_values = partial(_evaluate, ancestors(nodes, boundary), boundary)

    values: dict[Node, Any] = {node: node.example for node in nodes if node.kind == Kind.CONSTANT}
    count = 0
    for node, tensor in zip(boundary, shared_values(), strict=True):
        if tensor.dtype != examples[0].dtype:
            raise Unsupported("parameters of another dtype than the state")
        values[node] = Shared(count + torch.arange(tensor.numel()).view(tensor.shape), tensor.requires_grad)
        count += tensor.numel()
    lowering = Lowering(Tape(count))
    carry_port, carry_values = _input_port(lowering.tape, examples[:carried])
    input_port, input_values = _input_port(lowering.tape, examples[carried:])
    values.update(zip(nodes, carry_values + input_values, strict=False))
    for node in steps:
        try:
            values[node] = lowering.lower(node.function, *node.arguments(values.__getitem__), node.example)
        except TypeError as error:
            raise Unsupported(f"this form of {node.function}") from error
    stored = [lowering.stored(values[node]) for node in results]
    result_port, output_port = (_output_port(lowering.tape, part) for part in (stored[:carried], stored[carried:]))
    return Recording(
        lowering.tape,
        Ports(carry_port, input_port, result_port, output_port),
        Shapes(
            _shapes(carry_values), _shapes(input_values), _shapes(stored[carried:]), [n.example.shape for n in boundary]
        ),
        shared_values,
        [(node.example, node.example._version) for node in nodes if node.kind == Kind.CONSTANT and not node.function],
    )


def _shapes(values: list[Value]) -> list[torch.Size]:
    return [value.addresses.shape[1:] for value in values]


def _evaluate(nodes: list[Node], wanted: list[Node]) -> list[Tensor]:
    values: dict[Node, Any] = {}
    for node in nodes:
        if node.function:
            args, kwargs = node.arguments(values.__getitem__)
            values[node] = node.function(*args, **kwargs)
        else:
            values[node] = node.example
    return [values[node] for node in wanted]


def _input_port(tape: Tape, examples: list[Tensor]) -> tuple[Addresses, list[Value]]:
    sizes = [x.numel() for x in examples]
    port = tape.allocate(sum(sizes))
    pieces = torch.from_numpy(port).split(sizes) if sizes else ()
    return port, [Value(piece.view(x.shape)) for piece, x in zip(pieces, examples, strict=True)]


def _output_port(tape: Tape, values: list[Value]) -> Addresses:
    port = tape.allocate(sum(value.addresses.numel() for value in values))
    if values:
        tape.nodes.append(Transfer(port, np.concatenate([flat(value.addresses) for value in values])))
    return port
