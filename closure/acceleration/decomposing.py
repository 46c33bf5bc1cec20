"""Replaces each layer of a graph by the trace of its rule."""

from collections.abc import Callable
from operator import getitem

import torch
from torch import Tensor

from closure.acceleration.graph import Graph, Kind, Node, instances, substitute
from closure.acceleration.layer_rules import is_repeated, rule_for
from closure.acceleration.routes import Declined, Place, Unsupported
from closure.acceleration.tracing import Tracer


def decomposed(graph: Graph) -> Graph:
    if not any(map(rule_for, graph.nodes)):
        return graph
    result = Graph()
    result.finish(_replay(graph, result, [result.input(x.shape, x.dtype, x.differentiable) for x in graph.inputs]))
    return result


def _replay(source: Graph, target: Graph, inputs: list[Node], place: Place | None = None) -> list[Node]:
    """Of an operation with several results, a rule gives the first."""
    new = dict(zip(source.inputs, inputs, strict=True))
    for node in source.nodes[len(inputs) :]:
        if node.tensor is not None:
            is_trained = node.kind == Kind.TRAINED
            new[node] = target.weight(node.tensor, node.differentiable) if is_trained else target.constant(node.tensor)
        elif node.function is getitem and rule_for(node.args[0]):
            if node.args[1]:
                raise Unsupported(f"a further result of {node.args[0].name}", place or node.args[0].place)
            new[node] = new[node.args[0]]
        elif rule := rule_for(node):
            # Constants are given as they are, since they may be indices.
            given = [x for x in dict.fromkeys(node.parents) if x.kind != Kind.CONSTANT]
            (new[node],) = _replay(_traced(rule, node, given), target, [new[x] for x in given], place or node.place)
        else:
            args, kwargs = substitute((node.args, node.kwargs), Node, new.get)
            new[node] = target.call(node.function, args, kwargs, node.shape, node.dtype, place or node.place)
    return [new[node] for node in source.results]


def _traced(rule: Callable[..., Tensor], node: Node, given: list[Node]) -> Graph:
    """The rule is tried on random numbers, since an operation may have special cases that it lacks."""
    declines, generator = list[Declined](), torch.Generator().manual_seed(0)
    with torch.inference_mode(False), torch.enable_grad():
        tracer = Tracer(lambda _: None, declines.append)
        shapes = {x: (1, *x.shape[1:]) if node.name == "bmm" and is_repeated(x) else x.shape for x in given}
        tensors = {x: 0.5 + torch.rand(shapes[x], dtype=x.dtype, generator=generator).expand(x.shape) for x in given}
        for tensor in tensors.values():
            tracer.add_input(tensor)
        args, kwargs = node.arguments(lambda x: tensors.get(x, x.tensor))
        with tracer:
            result = rule(*args, **kwargs)
        expected = instances(node.function(*args, **kwargs), Tensor)[0]
        tolerance = 1000 * torch.finfo(expected.dtype).eps * float(expected.abs().nan_to_num(0, 0).max() + 1)
        if declines or result.shape != expected.shape or not torch.allclose(result, expected, 0, tolerance, True):
            raise Unsupported(f"{node.name} with these sizes or options", node.place)
        tracer.graph.finish([tracer.node_of(result)])
    return tracer.graph
