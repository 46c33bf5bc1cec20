"""What every equation provides."""

import inspect
from functools import wraps

import torch
from torch import nn

from closure import conditions
from closure.errors import SetupError
from closure.grid import Grid
from closure.linear import Linear
from closure.tensors import PerSample, State
from closure.walls import WalledGrid
from closure.walls.linear import meets_walls


class Equation(nn.Module):
    """du/dt = linear(u) + explicit(t, u) on a grid. Calling it gives the whole right-hand side.

    A subclass that defines `explicit(t, u, conditions)` is also given each condition at the time t, by its name.
    """

    channels: int = 1
    hidden: int = 0  # how many of the last channels the data does not have
    names: tuple[str, ...] = ()  # of the channels, for scores and figures
    wraps_another: bool = False  # then that one deals with any walls

    def __init_subclass__(cls) -> None:
        own = vars(cls).get("explicit")
        if inspect.isfunction(own) and "conditions" in inspect.signature(own).parameters:

            @wraps(own)
            def explicit(self: Equation, t: PerSample, u: State, *_: object, **__: object) -> State:
                return own(self, t, u, conditions=conditions.At(t))

            cls.explicit = explicit  # type: ignore[method-assign]

    def __init__(self, grid: Grid, linear: Linear | None = None) -> None:
        super().__init__()
        if isinstance(grid, WalledGrid) and not (self.wraps_another or meets_walls(linear)):
            raise SetupError(f"To put an equation between walls, write closure.Walled({type(self).__name__}, grid).")
        self.grid = grid
        self.linear = linear or Linear.zero(grid)

    def explicit(self, t: PerSample, u: State) -> State:
        raise NotImplementedError(f"{type(self).__name__} must define explicit(t, u).")

    def physics(self, t: PerSample, u: State) -> State:
        """The thesis's f: the right-hand side without any learned term."""
        explicit = self.explicit(t, u)
        return explicit if self.linear.is_zero else self.linear(u) + explicit

    def learned(self, t: PerSample, u: State) -> State:
        """The right-hand side less `physics`."""
        return torch.zeros_like(u)

    def quadratics(self, u: State) -> dict[str, State]:
        """Q u for each quantity mean(u * Q u) / 2, such as an energy, with a symmetric Q. By default Q is 1."""
        return {}

    def displayed(self, u: State) -> State:
        """The fields that correlations and figures read."""
        return u

    def wall_lift(self, t: PerSample) -> State | None:
        """A smooth state that has the wall values, if those vary in time."""
        return None

    def forward(self, t: PerSample, u: State) -> State:
        return self.physics(t, u)
