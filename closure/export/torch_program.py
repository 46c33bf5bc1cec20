"""`torch.export` programs."""

import io

import torch
from torch.export import Dim, ExportedProgram

from closure.export.parts import Run
from closure.export.payload import Payload


def traced(payload: Payload) -> ExportedProgram:
    part, example = payload.part, payload.example
    free = {0: Dim("batch")} if payload.has_free_batch else {}
    space = dict.fromkeys(range(2, example[0].ndim), Dim.DYNAMIC) if payload.has_free_cells else {}
    sizes = part.nested([free | space] * len(example))
    program = torch.export.export(part, part.nested(example), dynamic_shapes=sizes)
    for module in program.graph_module.modules():
        for node in module.graph.nodes if isinstance(module, torch.fx.GraphModule) else ():
            node.meta.pop("stack_trace", None)  # which has the paths of this computer
    return program


def convert(payload: Payload) -> tuple[bytes, Run]:
    program, buffer = traced(payload), io.BytesIO()
    program.example_inputs = None  # they would be stored as a pickle
    torch.export.save(program, buffer, extra_files=payload.texts())
    loaded = torch.export.load(io.BytesIO(buffer.getvalue())).module()
    return buffer.getvalue(), lambda inputs: loaded(*payload.part.nested(inputs))
