"""A `ConvNet` as plain numbers, and their evaluation by the recipe in docs/export.md."""

from collections.abc import Mapping
from typing import TypeGuard

import torch
from torch import Tensor, nn
from torch.nn import functional

from closure.keys import Plain
from closure.networks import ConvNet
from closure.networks.layers import ACTIVATIONS

Arrays = dict[str, tuple[tuple[str, ...], Tensor]]  # each with the names of its axes


def is_plain(network: nn.Module) -> TypeGuard[ConvNet]:
    """A subclass may compute anything, and no weights describe the equation that a `rate_scale` reads."""
    return type(network) is ConvNet and network.equation is None


def attributes(network: ConvNet) -> Plain:
    return {
        "layers": len(network.layers),
        "width": network.width,
        "activation": next(name for name, function in ACTIVATIONS.items() if function is network.activation),
        "square": network.square,
        "difference": network.difference,
        "padding": "mirror" if network.walls else "periodic",
    }


def arrays(network: ConvNet, units: Mapping[str, Tensor]) -> Arrays:
    """The network's own shift and scales are folded into the `units`, so that a reader converts once."""
    found: Arrays = {
        "input_shift": (("input",), units["input_shift"] + units["input_scale"] * network.input_shift),
        "input_scale": (("input",), units["input_scale"] * network.input_scale),
        "output_scale": (("output",), units["output_scale"] * network.output_scale),
    }
    for number, layer in enumerate(network.layers, 1):
        weights = layer.state_dict()
        axes = (f"channels_{number}", f"channels_{number - 1}", *(f"width_{x}" for x in "xyz"[: network.grid.ndim]))
        found |= {f"weight_{number}": (axes, weights["weight"]), f"bias_{number}": (axes[:1], weights["bias"])}
    if network.walls and network.difference:
        # An even flux changes only the cells beside a wall that lets none through.
        change = network.walls.difference(torch.ones(network.outputs, network.grid.shape[0] + 1))
        found["wall_flux"] = (("output", "wall"), 1 - change[:, [0, -1]].abs())
    return found


def evaluate(form: Plain, stored: Mapping[str, Tensor], x: Tensor) -> Tensor:
    """From a file's attributes and arrays alone. It reads and gives standard units."""
    axes, reach, has_walls = range(2, x.ndim), int(form["width"]) // 2, form["padding"] == "mirror"

    def padded(x: Tensor, before: int, after: int, axis: int) -> Tensor:
        period = torch.cat([x, x.flip(axis)], axis) if has_walls else x
        return period.index_select(axis, torch.arange(-before, x.shape[axis] + after) % period.shape[axis])

    x = torch.cat([x, x * x], 1) if form["square"] else x
    if has_walls:
        x = torch.cat([x, torch.eye(x.shape[2])[[0, -1]].expand(len(x), -1, -1)], 1)
    for number in range(1, form["layers"] + 1):
        is_last = number == form["layers"]
        for axis in axes:
            x = padded(x, reach, reach + int(is_last and "wall_flux" in stored), axis)
        x = getattr(functional, f"conv{len(axes)}d")(x, stored[f"weight_{number}"], stored[f"bias_{number}"])
        x = x if is_last else ACTIVATIONS[form["activation"]](x)
    if "wall_flux" in stored:
        x[..., [0, -1]] *= stored["wall_flux"]
        return x.diff()
    if form["difference"]:
        fluxes = zip(axes, x.chunk(len(axes), 1), strict=True)
        return torch.stack([padded(flux, 0, 1, axis).diff(dim=axis) for axis, flux in fluxes]).sum(0)
    return x
