"""An equation plus a learned term."""

from collections.abc import Callable

import torch
from torch import nn

from closure.conditions import as_channels
from closure.equations.base import Equation
from closure.errors import require_count, require_range
from closure.tensors import PerSample, State
from closure.units import ConditionUnits, Scaling, Units, WithNetwork


class ClosedEquation(Equation, WithNetwork):
    """d(u, h)/dt = (f(u), -decay * h) + network(u, h), where h are `hidden` latent channels.

    With no latent channels this is the neural closure model; with them, the ANODE of thesis (6.6).
    `physics=False` leaves f out, which gives a pure neural ODE on the grid of `base`. With `units`, the network reads
    and gives values of size 1. It reads the `conditions` as its last channels.
    """

    wraps_another = True

    def __init__(
        self,
        base: Equation,
        network: nn.Module,
        physics: bool = True,
        hidden: int = 0,
        decay: float = 0.0,
        units: Units | None = None,
        conditions: ConditionUnits | None = None,
    ) -> None:
        require_count("the number of latent channels", hidden, 0)
        require_range("decay", decay)
        linear = base.linear.with_idle_channels(base.channels, hidden) if hidden else base.linear
        super().__init__(base.grid, linear if physics else None)
        self.base = base if physics else None
        self.network, self.on_term = network, base.constraint
        self.observed, self.hidden, self.decay = base.channels, hidden, decay
        self.channels = self.observed + hidden
        if units:
            units.require_fields(self.observed)
            # At this rate the latent channels reach a size of about 1.
            latent_rate = decay or max(term / scale for term, scale in zip(units.term, units.scale, strict=True))
            self.network_inputs = units.of_states(hidden)
            self.network_outputs = Scaling((), [*units.term, *[latent_rate] * hidden])
        self.conditions = tuple(conditions or ())
        if conditions:
            self.network_inputs = self.network_inputs.with_conditions(conditions, self.channels, self.channels)

    def learned(self, t: PerSample, u: State) -> State:
        return self.apply_network(torch.cat([u, *as_channels(self.conditions, t, u)], 1) if self.conditions else u)

    def physics(self, t: PerSample, u: State) -> State:
        return self._with_decay(self.base, t, u)

    def explicit(self, t: PerSample, u: State) -> State:
        return self._with_decay(self.base.explicit if self.base else None, t, u) + self.learned(t, u)

    def forward(self, t: PerSample, u: State) -> State:
        return self.physics(t, u) + self.learned(t, u)

    def wall_lift(self, t: PerSample) -> State | None:
        lift = self.base.wall_lift(t) if self.base else None
        return None if lift is None else nn.functional.pad(lift, (0, 0, 0, self.hidden))

    def _with_decay(self, term: Callable[[PerSample, State], State] | None, t: PerSample, u: State) -> State:
        observed = u[:, : self.observed] if self.hidden else u
        rate = term(t, observed) if term else torch.zeros_like(observed)
        return torch.cat([rate, -self.decay * u[:, self.observed :]], 1) if self.hidden else rate
