"""Gives the recorded graph of a step to `torch.compile`, which therefore sees no Python of the user's."""

from typing import Any

import torch
from torch import Tensor, fx

from closure.acceleration.graph import Graph, Node, Substitutes
from closure.loops import Tensors, plain_scan


class CompiledStep:
    """Calling it is a scan, for the batch size of `graph`. The first call compiles."""

    def __init__(self, graph: Graph, carried: int) -> None:
        self._carried = carried
        leaves = [node for node in graph.nodes if node.tensor is not None]
        self._tensors: list[Any] = [node.tensor for node in leaves]
        code = fx.Graph()
        values: dict[Node, Any] = {node: code.placeholder(f"x{i}") for i, node in enumerate([*graph.inputs, *leaves])}
        for node in graph.nodes:
            if node.function:
                args, kwargs = node.arguments(values.__getitem__)
                values[node] = code.call_function(node.function, tuple(args), kwargs)
        code.output(tuple(values[node] for node in graph.results))
        self._step = torch.compile(fx.GraphModule(torch.nn.Module(), code).forward, dynamic=False, fullgraph=True)

    def __call__(
        self, carry: Tensors, inputs: Tensors, checkpoint: bool = False, substitutes: Substitutes | None = None
    ) -> tuple[Tensors, Tensors]:
        from torch._functorch import config

        tensors = [(substitutes or {}).get(id(x), x) for x in self._tensors]

        def step(state: Tensors, step_inputs: Tensors) -> tuple[Tensors, Tensors]:
            results = self._step(*map(_standard, (*state, *step_inputs)), *tensors)
            return results[: self._carried], results[self._carried :]

        if torch.is_grad_enabled():
            carry = tuple(x if x.requires_grad else x.detach().requires_grad_() for x in carry)
        with config.patch(donated_buffer=False):  # which would forbid retain_graph=True
            return plain_scan(step, carry, inputs, checkpoint)


def _standard(tensor: Tensor) -> Tensor:
    """Equal strides and flags on every step keep it to one compilation."""
    return tensor.clone(memory_format=torch.contiguous_format)
