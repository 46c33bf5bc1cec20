"""A network applied once per snapshot."""

from collections.abc import Callable

import torch
from torch import nn

from closure.conditions import as_channels
from closure.errors import SetupError, require_choice, require_count
from closure.models.base import Model
from closure.tensors import PerSample, State
from closure.units import ConditionUnits, Scaling, Units, WithNetwork


class DiscreteModel(Model, WithNetwork):
    """u+ = predictor(u) + dt * network(history), where the history is `memory` + 1 states, oldest first.

    No predictor means u itself. With `direct`, u+ = network(history). With `defects`, the network also reads what the
    predictor missed on each of the last `memory` steps, (u - predictor(u before)) / dt. With `latent` channels, it
    reads those last, and gives their next values after its output; `warmup` snapshots initialise them.
    With `units`, the network reads and gives values of size 1. Before any latent channels it reads the `conditions`,
    halfway through the step. With `prediction`, it reads predictor(u) before those. The `constraint` is the equation's.
    """

    def __init__(
        self,
        network: nn.Module,
        dt: float,
        channels: int = 1,
        predictor: Model | None = None,
        memory: int = 0,
        direct: bool = False,
        defects: bool = False,
        latent: int = 0,
        warmup: int = 1,
        units: Units | None = None,
        conditions: ConditionUnits | None = None,
        prediction: bool = False,
        constraint: Callable[[State], State] | None = None,
    ) -> None:
        inputs, _ = self.network_channels(channels, memory, defects, latent)
        if defects and (direct or not memory):
            raise SetupError("defects are those of a predictor on past steps. Use model=defects with model.memory=N.")
        if prediction and not predictor:
            raise SetupError("prediction is the result of the coarse equation's step. Use model=hybrid.")
        super().__init__(dt, channels, inputs - channels, warmup=max(memory + 1, warmup))
        self.network, self.predictor, self.direct, self.defects = network, predictor, direct, defects
        self.prediction, self.on_term = prediction, constraint
        # The present state, past states, older defects, the last prediction, and latent channels.
        self._parts = [channels, channels * memory, channels * (memory - 1) * defects, channels * defects, latent]
        units = units or Units([0.0] * channels, [1.0] * channels, [1.0] * channels)
        units.require_fields(channels)
        # States are remembered less their shift, so that hidden channels which start at 0 hold a typical state.
        self._centring, self._past_centring = Scaling(units.shift, ()), Scaling([*units.shift] * memory, ())
        zeros, ones, rates = [0.0] * channels, [1.0] * latent, memory * defects
        self.network_inputs = Scaling(
            [*units.shift] * (memory + 1) + zeros * rates + [*units.shift] * prediction + [0.0] * latent,
            [*units.scale] * (memory + 1) + [*units.term] * rates + [*units.scale] * prediction + ones,
        )
        self.conditions = tuple(conditions or ())
        if conditions:
            inputs += channels * prediction
            self.network_inputs = self.network_inputs.with_conditions(conditions, inputs, inputs - latent)
        shift, scale = (units.shift, units.scale) if direct else (zeros, units.term)
        self.network_outputs = Scaling([*shift, *[0.0] * latent], [*scale, *ones])

    @staticmethod
    def network_channels(channels: int, memory: int, defects: bool, latent: int) -> tuple[int, int]:
        """How many channels the network reads, besides any prediction and conditions, and how many it gives."""
        require_count("memory", memory, 0)
        require_count("latent", latent, 0)
        require_choice("defects", defects, True, False)
        return channels * (1 + memory * (1 + defects)) + latent, channels + latent

    def hidden_scales(self, units: Units) -> list[float]:
        _, *hidden_parts = self._parts
        kinds = (units.scale, units.term, units.scale, [1.0])
        return [x for kind, size in zip(kinds, hidden_parts, strict=True) for x in [*kind] * (size // len(kind))]

    def forward(self, t: PerSample, state: State) -> State:
        u, past, older_defects, last_prediction, latent = state.split(self._parts, 1)
        centred = self._centring.standard(u)
        # The state holds the prediction, as u may be replaced by data before its defect is taken.
        defects = _joined(older_defects, (centred - last_prediction) / self.dt) if self.defects else older_defects
        given = as_channels(self.conditions, t + self.dt / 2, u) if self.conditions else []
        prediction = self.predictor(t, u) if self.predictor else u
        given = [prediction] * self.prediction + given
        output = self.apply_network(_joined(self._past_centring.physical(past), u, defects, *given, latent))
        fields, next_latent = output[:, : self.observed], output[:, self.observed :]
        next_u = fields if self.direct else prediction + self.dt * fields
        next_past, next_defects = self._without_oldest(_joined(past, centred)), self._without_oldest(defects)
        next_prediction = self._centring.standard(prediction) if self.defects else last_prediction
        return _joined(next_u, next_past, next_defects, next_prediction, next_latent)

    def _without_oldest(self, history: State) -> State:
        return history[:, self.observed :]


def _joined(*parts: State) -> State:
    """The parts that a model does not use have no channels."""
    return torch.cat([part for part in parts if part.shape[1]], 1)
