"""ONNX models that ONNX Runtime runs. The packages are an optional extra, so they are imported on use."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from closure.export import torch_program
from closure.export.parts import Inputs, Run
from closure.export.payload import Payload
from closure.modules import in_precision

PACKAGES = ("onnx", "onnxruntime", "onnxscript")
OUTPUT = "output"


class InSinglePrecision(nn.Module):
    """ONNX Runtime has no float64 convolution. The units are still converted in float64, where the digits count."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = in_precision(network, torch.float32)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.network(inputs.float()).to(inputs.dtype)


def convert(payload: Payload) -> tuple[bytes, Run]:
    import onnx
    import onnxruntime
    from onnxscript.ir.passes.common import ClearMetadataAndDocStringPass

    names = payload.part.input_names
    with _without_log():
        program = torch.onnx.export(
            torch_program.traced(payload), input_names=names, output_names=[OUTPUT], verbose=False
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # which have the paths of this computer
    program.model.metadata_props.update(payload.texts())
    model = program.model_proto
    for value in (*model.graph.input, *model.graph.output):
        for dimension, name in zip(value.type.tensor_type.shape.dim, ("batch", "channel", *"xyz"), strict=False):
            if dimension.dim_param:
                dimension.dim_param = name
    onnx.checker.check_model(model)
    content, options = model.SerializeToString(), onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1  # an error is also raised
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])

    def run(inputs: Inputs) -> Tensor:
        (output,) = session.run([OUTPUT], {name: x.numpy() for name, x in zip(names, inputs, strict=True)})
        return torch.from_numpy(output)

    return content, run


@contextmanager
def _without_log() -> Iterator[None]:
    """The exporter warns of packages that it could also have used."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)
