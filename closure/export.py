"""A trained model as a `torch.export` program, which runs with PyTorch alone."""

import io
import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from closure.calibration.probes import state_at_rest
from closure.conditions import Axes, of_interval
from closure.errors import SetupError, require_choice, require_count
from closure.files import write_bytes
from closure.grid import Grid
from closure.loops import NotRecordable, plain_scan, scanning_with
from closure.models import Model
from closure.tensors import State, per_sample
from closure.units import WithNetwork

FORMAT = 1
DESCRIPTION = "closure.json"


class _Step(nn.Module):
    def __init__(self, model: Model, axes: Axes, spacing: float) -> None:
        super().__init__()
        self.model, self.axes, self.spacing = model, axes, spacing

    def forward(self, state: State, time: Tensor, conditions: dict[str, Tensor] | None = None) -> State:
        t = per_sample(time, state)
        with of_interval(conditions or {}, self.axes, t, self.spacing):
            return self.model(t, state)


class _Term(nn.Module):
    def __init__(self, owner: WithNetwork) -> None:
        super().__init__()
        self.owner = owner

    def forward(self, inputs: State) -> State:
        return self.owner.apply_network(inputs)


def export(model: Model, grid: Grid, axes: Axes, spacing: float, path: Path, part: str, batch: int | None) -> None:
    """docs/outputs.md describes the two parts. The program takes any batch size, unless `batch` fixes one."""
    require_choice("part", part, "step", "closure")
    if batch is not None:
        require_count("batch", batch)
    state = state_at_rest(model.requires_grad_(False), grid, batch or 2)
    module: nn.Module = _Step(model, axes, spacing)
    lengths = {"time": [round(model.dt / spacing) + 3], "space": grid.shape}
    shapes = {name: [length for axis in along for length in lengths[axis]] for name, along in axes.items()}
    conditions = {name: state.new_ones(len(state), *shape) for name, shape in shapes.items()}
    arguments: tuple[Any, ...] = (state, state.new_zeros(len(state)), *[conditions] * bool(axes))
    owner = WithNetwork.within(model)
    inputs: list[tuple[Tensor, ...]] = []
    # Running once also makes the constants that are built on first use, which must not be made while tracing.
    with owner.network.register_forward_pre_hook(lambda _, given: inputs.append(given)):
        module(*arguments)
    if part == "closure":
        module, arguments = _Term(owner), (inputs[0][0].contiguous(),)
    free = {0: torch.export.Dim("batch")}
    sizes = None if batch else [dict.fromkeys(x, free) if isinstance(x, dict) else free for x in arguments]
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
    dtype = str(state.dtype).removeprefix("torch.")
    description = {"format": FORMAT, "part": part, "dt": model.dt, "cells": grid.shape, "dtype": dtype}
    description |= {name: getattr(model, name) for name in ("observed", "hidden", "warmup")}
    description |= {"conditions": shapes, "condition_dt": spacing, "network_conditions": owner.conditions}
    buffer = io.BytesIO()
    torch.export.save(program, buffer, extra_files={DESCRIPTION: json.dumps(description)})
    write_bytes(path, buffer.getbuffer())
