"""An equation in other units."""

from collections.abc import Callable

from closure.equations.base import Equation
from closure.tensors import PerSample, State
from closure.units import Units


class Standardised(Equation):
    """The equation that x = (u - shift) / scale obeys if u obeys `original`."""

    def __init__(self, original: Equation, units: Units) -> None:
        super().__init__(original.grid, original.linear)
        self.original, self.channels, self.hidden = original, original.channels, original.hidden
        self.states, self.changes = units.of_states(self.hidden), units.of_changes(self.hidden)

    def _converted(self, term: Callable[[PerSample, State], State], t: PerSample, x: State) -> State:
        return self.changes.standard(term(t, self.states.physical(x)))

    def explicit(self, t: PerSample, u: State) -> State:
        rate = self._converted(self.original.explicit, t, u)
        if self.linear.is_zero:
            return rate
        # The linear part acts on the shift too, which gives a constant.
        return rate - self.linear(self.states.standard(u.new_zeros(u.shape)))

    def physics(self, t: PerSample, u: State) -> State:
        return self._converted(self.original.physics, t, u)

    def learned(self, t: PerSample, u: State) -> State:
        return self._converted(self.original.learned, t, u)

    def wall_lift(self, t: PerSample) -> State | None:
        lift = self.original.wall_lift(t)
        return None if lift is None else self.changes.standard(lift)

    def forward(self, t: PerSample, u: State) -> State:
        return self._converted(self.original, t, u)
