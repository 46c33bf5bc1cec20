"""TorchScript, which libtorch and FTorch read."""

import io
from dataclasses import replace
from zipfile import ZipFile

from torch import Tensor, nn

# PyTorch has made these private, but FTorch reads no other format.
from torch.jit._serialization import load, save
from torch.jit._trace import trace

from closure.export import torch_program
from closure.export.parts import Run
from closure.export.payload import Payload


class _Flat(nn.Module):
    """Takes tensors alone, as FTorch gives them. A trace would take any shape, so this refuses a wrong one."""

    def __init__(self, payload: Payload) -> None:
        super().__init__()
        self.part = payload.part
        self.shapes = [
            [-1 if payload.has_free_batch else len(x), *x.shape[1:2]]
            + [-1 if payload.has_free_cells else n for n in x.shape[2:]]
            for x in payload.example
        ]

    def forward(self, *inputs: Tensor) -> Tensor:
        shaped = [x.expand(shape).contiguous() for x, shape in zip(inputs, self.shapes, strict=True)]
        return self.part(*self.part.nested(shaped))


def convert(payload: Payload) -> tuple[bytes, Run]:
    # A trace keeps whichever branch the example takes. torch.export refuses code that branches on values.
    torch_program.traced(replace(payload, description=payload.description | {"free_cells": False}))
    saved = io.BytesIO()
    save(trace(_Flat(payload), tuple(payload.example), check_trace=False), saved, payload.texts())
    content = _without_sources(saved)
    loaded = load(io.BytesIO(content))
    return content, lambda inputs: loaded(*inputs)


def _without_sources(archive: io.BytesIO) -> bytes:
    """The records that say which line each operation came from have the paths of this computer."""
    result = io.BytesIO()
    with ZipFile(archive) as source, ZipFile(result, "w") as target:
        for name in source.namelist():
            if not name.endswith(".debug_pkl"):
                target.writestr(name, source.read(name))
    return result.getvalue()
