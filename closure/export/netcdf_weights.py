"""Plain weights in a NetCDF 3 file, which any build of the NetCDF library reads."""

import io
import json
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from closure.export import plain_convnet
from closure.export.parts import Inputs, Run
from closure.export.payload import DESCRIPTION, Payload
from closure.export.plain_convnet import Arrays
from closure.keys import Plain
from closure.modules import as_real
from closure.units import Scaling, WithNetwork

PREFIX = "network."  # of the weights that have no description but their names


def convert(payload: Payload) -> tuple[bytes, Run]:
    owner, ((inputs,), output) = payload.part.owner, payload.test
    space = tuple("xyz"[: output.ndim - 2])
    arrays: Arrays = {
        "test_input": (("input", *space), inputs[0]),
        "test_output": (("output", *space), output[0]),
        "test_tolerance": (("output",), payload.tolerance),
        **_units("input", owner.network_inputs, inputs.shape[1]),
        **_units("output", owner.network_outputs, output.shape[1]),
    }
    arguments = payload.description.get("equation_arguments", {})
    attributes: Plain = payload.description | {DESCRIPTION: payload.texts()[DESCRIPTION]}
    attributes |= {f"equation_{name}": value for name, value in arguments.items()}
    if plain_convnet.is_plain(network := owner.network):
        arrays |= plain_convnet.arrays(network, {name: values for name, (_, values) in arrays.items()})
        attributes |= {"layout": "convnet"} | plain_convnet.attributes(network)
    else:
        arrays |= _named(network)
        attributes |= {"layout": "named"}
    content = _written(attributes, arrays)
    return content, _reader(content, owner)


def _units(side: str, scaling: Scaling, channels: int) -> Arrays:
    values = {f"{side}_shift": scaling.shift, f"{side}_scale": scaling.scale}
    return {name: ((side,), torch.tensor(x, dtype=torch.float64).expand(channels)) for name, x in values.items()}


def _tensors(network: nn.Module) -> dict[str, Tensor]:
    """Views of the weights and buffers. An axis of length 0 would be an unlimited one in NetCDF."""
    return {PREFIX + name: as_real(x) for name, x in network.state_dict().items() if torch.is_tensor(x) and x.numel()}


def _named(network: nn.Module) -> Arrays:
    return {name: (tuple(f"{name}.{axis}" for axis in range(x.ndim)), x) for name, x in _tensors(network).items()}


def _written(attributes: Plain, arrays: Arrays) -> bytes:
    from netCDF4 import Dataset

    file = Dataset("weights.nc", "w", format="NETCDF3_64BIT_OFFSET", memory=0)
    file.setncatts({name: _attribute(x) for name, x in attributes.items() if not isinstance(x, dict | None)})
    for name, (axes, values) in arrays.items():
        for axis, length in zip(axes, values.shape, strict=True):
            if axis not in file.dimensions:
                file.createDimension(axis, length)
        file.createVariable(name, "f8", axes)[...] = values.double().numpy()
    return bytes(file.close())


def _attribute(value: Any) -> Any:
    """NetCDF has text and numbers. Any other list is given as JSON."""
    if isinstance(value, list | tuple):
        return value if value and all(type(x) in (int, float) for x in value) else json.dumps(value)
    return int(value) if isinstance(value, bool) else value


def _reader(content: bytes, owner: WithNetwork) -> Run:
    # From memory, the NetCDF library cannot open a file that is little more than its header.
    from scipy.io import netcdf_file

    with netcdf_file(io.BytesIO(content)) as file:
        form = {name: x.decode() if isinstance(x, bytes) else x for name, x in vars(file).items()}
        stored = {name: torch.tensor(x.data.astype(float)) for name, x in file.variables.items()}
    reads, gives = (Scaling(stored[f"{x}_shift"].tolist(), stored[f"{x}_scale"].tolist()) for x in ("input", "output"))

    def run(inputs: Inputs) -> Tensor:
        x = reads.standard(inputs[0].double())
        if form["layout"] == "convnet":
            output = plain_convnet.evaluate(form, stored, x)
        else:
            output = _with_weights(owner.network, stored)(x.to(inputs[0].dtype)).double()
        return owner.constrained_output(gives.physical(output))  # which the file leaves to its reader

    return run


def _with_weights(network: nn.Module, stored: Mapping[str, Tensor]) -> nn.Module:
    for name, tensor in _tensors(network).items():
        tensor.copy_(stored[name])
    return network
