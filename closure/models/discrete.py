"""A network applied once per snapshot."""

import torch
from torch import nn

from closure.errors import SetupError, require_choice, require_count
from closure.models.base import Model
from closure.tensors import PerSample, State


class DiscreteModel(Model):
    """u+ = predictor(u) + dt * network(history), where the history is `memory` + 1 states, oldest first.

    No predictor means u itself. With `direct`, u+ = network(history). With `defects`, the network also reads what the
    predictor missed on each of the last `memory` steps, (u - predictor(u before)) / dt. With `latent` channels, it
    reads those last, and gives their next values after its output; `warmup` snapshots initialise them.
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
    ) -> None:
        inputs, _ = self.network_channels(channels, memory, defects, latent)
        if defects and (direct or not memory):
            raise SetupError("defects are those of a predictor on past steps. Use model=defects with model.memory=N.")
        super().__init__(dt, channels, inputs - channels, warmup=max(memory + 1, warmup))
        self.network, self.predictor, self.direct = network, predictor, direct
        self.remembered, self.defects, self.latent = channels * memory, defects, latent

    @staticmethod
    def network_channels(channels: int, memory: int, defects: bool, latent: int) -> tuple[int, int]:
        """How many channels the network reads, and how many it gives."""
        require_count("memory", memory, 0)
        require_count("latent", latent, 0)
        require_choice("defects", defects, True, False)
        return channels * (1 + memory * (1 + defects)) + latent, channels + latent

    def forward(self, t: PerSample, state: State) -> State:
        observed, remembered = self.observed, self.remembered
        u = state[:, :observed]
        inputs = [torch.cat([state[:, observed : observed + remembered], u], 1) if remembered else u]
        if self.defects:
            # The newest slot holds the prediction, as u may be replaced by data before its defect is taken.
            older, predicted = (
                state[:, observed + remembered : 2 * remembered],
                state[:, 2 * remembered :][:, :observed],
            )
            newest = (u - predicted) / self.dt
            inputs.append(torch.cat([older, newest], 1) if remembered > observed else newest)
        output = self.network(torch.cat([*inputs, *[state[:, -self.latent :]] * bool(self.latent)], 1))
        prediction = self.predictor(t, u) if self.predictor else u
        following = output[:, :observed] if self.direct else prediction + self.dt * output[:, :observed]
        kept = [queue[:, observed:] for queue in inputs] + [prediction] * self.defects + [output[:, observed:]]
        return torch.cat([following, *(part for part in kept if part.shape[1])], 1)
