"""Records the body of a scan on one sample, as a tape."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, fx

from closure.acceleration.instructions import Addresses
from closure.acceleration.lowering import DECOMPOSED, Lowering
from closure.acceleration.tape import Shared, Tape, Transfer, Unsupported, Value, flat
from closure.loops import Body, NotRecordable, Tensors, plain_scan, scanning_with

# An inner scan up to this long is written out in the recording. A longer one is accelerated on its own.
LONGEST_INLINED_SCAN = 8


class Ports(NamedTuple):
    """The blocks through which one step gets its carry and inputs, and gives its next carry and outputs."""

    carry: Addresses
    inputs: Addresses
    result: Addresses
    outputs: Addresses


@dataclass
class Recording:
    tape: Tape
    ports: Ports
    output_shapes: list[torch.Size]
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
    examples = [x[:1].detach().clone(memory_format=torch.contiguous_format) for x in (*carry, *inputs)]
    module = _trace(body, examples, len(carry))
    nodes = list(module.graph.nodes)
    attributes = {node: getattr(module, node.target) for node in nodes if node.op == "get_attr"}
    varying = _downstream(nodes, [node for node in nodes if node.op == "placeholder"])
    trained = _downstream(nodes, [node for node, x in attributes.items() if x.requires_grad]) - varying
    boundary = [node for node in nodes if node in trained and not varying.isdisjoint(node.users)]
    shared_values = _evaluator(nodes, boundary, attributes)

    values: dict[fx.Node, Any] = dict(attributes)
    count = 0
    for node, tensor in zip(boundary, shared_values(), strict=True):
        if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
            raise Unsupported("parameters that are not real")
        values[node] = Shared(count + torch.arange(tensor.numel()).view(tensor.shape), tensor.requires_grad)
        count += tensor.numel()
    lowering = Lowering(Tape(count))
    carry_port, carry_values = _input_port(lowering.tape, examples[: len(carry)])
    input_port, input_values = _input_port(lowering.tape, examples[len(carry) :])
    values.update(zip(nodes, carry_values + input_values, strict=False))
    for node in nodes:
        if node.op == "call_function" and node not in trained:
            if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
                raise Unsupported("random numbers")
            args, kwargs = fx.map_arg((node.args, node.kwargs), values.__getitem__)
            try:
                values[node] = lowering.lower(node.target, args, kwargs, node.meta.get("val"))
            except TypeError as error:
                raise Unsupported(f"this form of {node.target}") from error
    results = [lowering.stored(values[node]) for node in nodes[-1].args[0]]
    result_port = _output_port(lowering.tape, results[: len(carry)])
    output_port = _output_port(lowering.tape, results[len(carry) :])
    return Recording(
        lowering.tape,
        Ports(carry_port, input_port, result_port, output_port),
        [value.addresses.shape[1:] for value in results[len(carry) :]],
        shared_values,
        [(x, x._version) for x in attributes.values() if not x.requires_grad],
    )


def _trace(body: Body, examples: list[Tensor], carried: int) -> fx.GraphModule:
    from torch._decomp import get_decompositions
    from torch.fx.experimental.proxy_tensor import make_fx

    def flat_body(*tensors: Tensor) -> list[Tensor]:
        result, outputs = body(tensors[:carried], tensors[carried:])
        return [*result, *outputs]

    with scanning_with(inlined_scan, recording=True):
        flat_body(*examples)  # fills the caches of coefficients, which then enter the graph as constants
        try:
            module = make_fx(flat_body, get_decompositions(DECOMPOSED))(*examples)
        except RuntimeError as error:
            raise Unsupported("control flow that depends on the state") from error
    if any(node.op == "call_function" and node.is_impure(impure_random=False) for node in module.graph.nodes):
        module = make_fx(torch.func.functionalize(module))(*examples)
    module.graph.eliminate_dead_code()
    return module


def _downstream(nodes: list[fx.Node], sources: list[fx.Node]) -> set[fx.Node]:
    reached = set(sources)
    for node in nodes:
        if node.op == "output" or not reached.isdisjoint(node.all_input_nodes):
            reached.add(node)
    return reached


def _evaluator(
    nodes: list[fx.Node], wanted: list[fx.Node], attributes: dict[fx.Node, Tensor]
) -> Callable[[], list[Tensor]]:
    needed = set(wanted)
    for node in reversed(nodes):
        if node in needed:
            needed.update(node.all_input_nodes)
    steps = [node for node in nodes if node in needed and node not in attributes]

    def evaluate() -> list[Tensor]:
        values: dict[fx.Node, Any] = dict(attributes)
        for node in steps:
            args, kwargs = fx.map_arg((node.args, node.kwargs), values.__getitem__)
            values[node] = node.target(*args, **kwargs)  # type: ignore[operator]
        return [values[node] for node in wanted]

    return evaluate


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
