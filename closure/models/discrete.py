"""A network applied once per snapshot."""

import torch
from torch import nn

from closure.errors import require_count
from closure.models.base import Model
from closure.tensors import PerSample, State


class DiscreteModel(Model):
    """u+ = predictor(u) + dt * network(history), where the history is `memory` + 1 states, oldest first.

    No predictor means u itself. With `direct`, u+ = network(history). The hidden channels hold the past.
    """

    def __init__(
        self,
        network: nn.Module,
        dt: float,
        channels: int = 1,
        predictor: Model | None = None,
        memory: int = 0,
        direct: bool = False,
    ) -> None:
        require_count("memory", memory, 0)
        super().__init__(dt, channels, channels * memory, warmup=memory + 1)
        self.network, self.predictor, self.direct = network, predictor, direct

    def forward(self, t: PerSample, state: State) -> State:
        u, past = state[:, : self.observed], state[:, self.observed :]
        history = torch.cat([past, u], 1) if self.hidden else u
        following = self.network(history)
        if not self.direct:
            following = (self.predictor(t, u) if self.predictor else u) + self.dt * following
        return torch.cat([following, history[:, self.observed :]], 1) if self.hidden else following
