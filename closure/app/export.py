"""A trained model as a `torch.export` program, which runs with PyTorch alone."""

import io
import json
from pathlib import Path

import torch
from torch import Tensor, nn

from closure.app import build
from closure.app.settings import Settings
from closure.errors import SetupError, require_choice, require_count
from closure.files import replacing
from closure.loops import NotRecordable, plain_scan, scanning_with
from closure.models import Model
from closure.tensors import State, per_sample
from closure.units import WithNetwork

FORMAT = 1
DESCRIPTION = "closure.json"


class _Step(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, state: State, time: Tensor) -> State:
        return self.model(per_sample(time, state), state)


class _Term(nn.Module):
    def __init__(self, owner: WithNetwork) -> None:
        super().__init__()
        self.owner = owner

    def forward(self, inputs: State) -> State:
        return self.owner.apply_network(inputs)


def export(settings: Settings, weights: dict[str, Tensor], path: Path, part: str, batch: int | None) -> None:
    """docs/outputs.md describes the two parts. The program takes any batch size, unless `batch` fixes one."""
    require_choice("part", part, "step", "closure")
    if batch is not None:
        require_count("batch", batch)
    # A gradient method changes no value, and its backward pass cannot be exported.
    model = build.model(settings | {"gradient": settings["gradient"] | {"method": "backprop"}}).requires_grad_(False)
    model.load_state_dict(weights)
    grid, dtype = build.grid(settings["pde"]), build.dtype(settings["dtype"])
    state = model.initial_state(torch.zeros(batch or 2, model.observed, *grid.shape, dtype=dtype))
    module: nn.Module = _Step(model)
    arguments: tuple[Tensor, ...] = (state, state.new_zeros(len(state)))
    owner = WithNetwork.within(model)
    inputs: list[tuple[Tensor, ...]] = []
    # Running once also makes the constants that are built on first use, which must not be made while tracing.
    with owner.network.register_forward_pre_hook(lambda _, given: inputs.append(given)):
        module(*arguments)
    if part == "closure":
        module, arguments = _Term(owner), (inputs[0][0].contiguous(),)
    sizes = None if batch else [{0: torch.export.Dim("batch")}] * len(arguments)
    try:
        with scanning_with(plain_scan, recording=True):
            program = torch.export.export(module, arguments, dynamic_shapes=sizes)
    except NotRecordable:
        raise SetupError(
            "This run's solver decides as it goes, which cannot be exported. Export part=closure, or first make a run "
            "with fixed steps: closure evaluate run=RUN_DIR solver=auto solver.adaptive=false"
        ) from None
    except RuntimeError as error:
        remedy = "" if batch else " If it uses the size of the batch, fix that with batch=N."
        raise SetupError(f"torch.export cannot trace this model: {str(error).splitlines()[0]}{remedy}") from None
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # which has the paths of this computer
    program.example_inputs = None  # they would be stored as a pickle
    description = {"format": FORMAT, "part": part, "dt": model.dt, "cells": grid.shape, "dtype": settings["dtype"]}
    description |= {name: getattr(model, name) for name in ("observed", "hidden", "warmup")}
    buffer = io.BytesIO()
    torch.export.save(program, buffer, extra_files={DESCRIPTION: json.dumps(description)})
    with replacing(path) as partial:
        partial.write_bytes(buffer.getbuffer())
