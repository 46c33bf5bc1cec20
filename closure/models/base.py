"""What every model provides."""

import torch
from torch import nn

from closure.errors import require_count, require_positive
from closure.tensors import State
from closure.units import Units


class Model(nn.Module):
    """Calling a model with (t, state) gives the state `dt` later.

    A state has the `observed` channels first and `hidden` ones after. A forecast reads the last `warmup`
    snapshots of the past to fill the hidden channels.
    """

    def __init__(self, dt: float, observed: int, hidden: int, warmup: int) -> None:
        require_positive("dt", dt)
        require_count("warmup", warmup)
        super().__init__()
        self.dt, self.observed, self.hidden, self.warmup = dt, observed, hidden, warmup

    def hidden_scales(self, units: Units) -> list[float]:
        """The size of each hidden channel, for observed ones in these units."""
        return [1.0] * self.hidden

    def initial_state(self, snapshot: State) -> State:
        if not self.hidden:
            return snapshot
        return torch.cat([snapshot, snapshot.new_zeros(len(snapshot), self.hidden, *snapshot.shape[2:])], 1)
