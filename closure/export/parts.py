"""What can be exported of a model: its whole step, or its closure alone."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from closure.calibration.probes import state_at_rest
from closure.conditions import Axes, of_interval
from closure.errors import SetupError
from closure.export.samples import Samples
from closure.grid import Grid
from closure.models import Model
from closure.modules import seeded
from closure.tensors import State, per_sample
from closure.units import WithNetwork

Inputs = Sequence[Tensor]
Run = Callable[[Inputs], Tensor]


class Case(NamedTuple):
    """Inputs, and what the model gives for them."""

    inputs: Inputs
    output: Tensor


def network_call(model: nn.Module, work: Callable[[], object]) -> Case:
    """What the model's network first reads and gives during `work`, in physical units."""
    owner, calls = WithNetwork.within(model), []
    with owner.network.register_forward_hook(lambda _, inputs, output: calls.append((inputs[0], output))):
        work()
    inputs, output = calls[0]
    return Case([owner.network_inputs.physical(inputs).contiguous()], owner.physical_output(output))


class Part(nn.Module):
    """Its `forward` is what a file computes."""

    name: str
    input_names: Sequence[str]
    owner: WithNetwork

    def nested(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        """The arguments of `forward`, from one entry for each of `input_names`."""
        return tuple(inputs)

    def run(self, inputs: Inputs) -> Tensor:
        with seeded(0):
            return self(*self.nested(inputs))

    def case(self, samples: Samples, batch: int) -> Case:
        raise NotImplementedError

    def computed(self, case: Case) -> Tensor:
        """That share of the output by whose size an error is judged."""
        return case.output


class Step(Part):
    """From one snapshot to the next. Conditions vary along their `axes`, and a time series has this `spacing`."""

    name = "step"

    def __init__(self, model: Model, grid: Grid, axes: Axes, spacing: float) -> None:
        super().__init__()
        self.model, self.grid, self.axes, self.spacing = model.requires_grad_(False), grid, axes, spacing
        lengths = {"time": [round(model.dt / spacing) + 3], "space": grid.shape}
        self.condition_shapes = {name: [n for axis in along for n in lengths[axis]] for name, along in axes.items()}
        self.input_names = ["state", "time", *(f"condition_{name}" for name in axes)]

    @property
    def owner(self) -> WithNetwork:  # type: ignore[override]
        return WithNetwork.within(self.model)

    def forward(self, state: State, time: Tensor, conditions: dict[str, Tensor] | None = None) -> State:
        t = per_sample(time, state)
        with of_interval(conditions or {}, self.axes, t, self.spacing):
            return self.model(t, state)

    def nested(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        state, time, *conditions = inputs
        return (state, time, dict(zip(self.axes, conditions, strict=True))) if self.axes else (state, time)

    def inputs(self, samples: Samples, batch: int) -> Inputs:
        model = self.model
        u = samples.fields(state_at_rest(model, self.grid, batch)[:, : model.observed])
        state = model.initial_state(u)
        given = [model.dt * torch.arange(1, batch + 1).to(u), *samples.conditions(self.condition_shapes, u)]
        for _ in range(model.warmup - 1):  # hidden channels get values of the size that they have in a forecast
            state = torch.cat([u, self.run([state, *given])[:, model.observed :]], 1)
        return [state, *given]

    def case(self, samples: Samples, batch: int) -> Case:
        inputs = self.inputs(samples, batch)
        return Case(inputs, self.run(inputs))

    def computed(self, case: Case) -> Tensor:
        return case.output - case.inputs[0]


class Closure(Part):
    """The network of a `step`, with the conversions between physical units and its own."""

    name, input_names = "closure", ("inputs",)

    def __init__(self, step: Step) -> None:
        super().__init__()
        self.owner = step.owner
        # As functions, so that the solver is no part of the file.
        self._step_inputs, self._run_step = step.inputs, step.run

    def forward(self, inputs: State) -> State:
        return self.owner.apply_network(inputs)

    def case(self, samples: Samples, batch: int) -> Case:
        """From a real step, so that it shows if the network reads anything besides its inputs there."""
        given = self._step_inputs(samples, batch)
        case = network_call(self.owner, lambda: self._run_step(given))
        try:
            self.run(case.inputs)
        except SetupError:
            raise SetupError(
                "This network evaluates an equation that needs conditions, so it does not work apart from the model. "
                "Export part=step to a .pt2, .pt or .onnx file."
            ) from None
        return case
