"""What every equation provides."""

import inspect
from collections.abc import Callable
from functools import wraps

import torch
from torch import Tensor, nn

from closure import conditions
from closure.errors import SetupError
from closure.grid import Grid
from closure.linear import Linear
from closure.signatures import signature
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
    displayed_names: tuple[str, ...] = ()  # of the fields that `displayed` gives, if they are others
    dimensions: tuple[int, ...] = ()  # the numbers of axes that it takes, if not any
    # How each field mirrors: as a "scalar", a "pseudoscalar" such as vorticity, or a vector's part "x", "y" or "z".
    parities: tuple[str, ...] = ()
    is_spectral: bool = False  # whether it has an `explicit_modes` of its own
    wraps_another: bool = False  # then that one deals with any walls

    def __init_subclass__(cls) -> None:
        own = vars(cls).get("explicit")
        if inspect.isfunction(own) and "conditions" in signature(own).parameters:

            @wraps(own)
            def explicit(self: Equation, t: PerSample, u: State, *_: object, **__: object) -> State:
                return own(self, t, u, conditions=conditions.At(t))

            cls.explicit = explicit  # type: ignore[method-assign]

    def __init__(self, grid: Grid, linear: Linear | None = None) -> None:
        super().__init__()
        if isinstance(grid, WalledGrid) and not (self.wraps_another or meets_walls(linear)):
            raise SetupError(f"To put an equation between walls, write closure.Walled({type(self).__name__}, grid).")
        if self.dimensions and grid.ndim not in self.dimensions:
            raise SetupError(
                f"{type(self).__name__} is for {' or '.join(map(str, self.dimensions))}D grids, and this one is "
                f"{grid.ndim}D. Give pde.cells one number for each axis, or choose another equation."
            )
        self.grid = grid
        self.linear = linear or Linear.zero(grid)

    def explicit(self, t: PerSample, u: State) -> State:
        """All terms but the linear ones. `u` and the result are (batch, channel, *space), and `t` broadcasts."""
        raise NotImplementedError(f"{type(self).__name__} must define explicit(t, u).")

    def explicit_modes(self, t: PerSample, modes: Tensor) -> Tensor:
        """`explicit` from and to the modes of `linear`, in which an exponential scheme works."""
        return self.linear.to_modes(self.explicit(t, self.linear.from_modes(modes)))

    def constrained(self, term: State) -> State:
        """The part of a learned term that the equation's states allow, such as that with no divergence."""
        return term

    @property
    def constraint(self) -> Callable[[State], State] | None:
        """`constrained`, unless that changes nothing."""
        return None if type(self).constrained is Equation.constrained else self.constrained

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

    def climate_fields(self, u: State) -> dict[str, State]:
        """The single fields whose distributions the `climate` diagnostic compares, if not the displayed ones."""
        return {}

    def climate_products(
        self, u: State, term: State, term_state: State, uncorrected: State
    ) -> dict[str, tuple[State, State]]:
        """The pairs of fields whose cross spectra it compares, if not those of the `quadratics`.

        The closure adds the rate `term` at `term_state`. If it acts once a snapshot, the equation first takes `u` to
        `uncorrected`, which is otherwise `u`.
        """
        return {}

    def displayed(self, u: State) -> State:
        """The fields that correlations and figures read."""
        return u

    def mirrored(self, u: State, axis: int) -> State:
        """The state in a mirror across that axis. With no `parities`, fields are velocities in 1D, and else scalars."""
        changes_sign = ("pseudoscalar", "xyz"[axis % self.grid.ndim])
        signs = u.new_tensor([-1 if parity in changes_sign else 1 for parity in self._parities()])
        return signs.view(-1, *[1] * self.grid.ndim) * u.flip(self.grid.axis(axis))

    def transposed(self, u: State) -> State:
        """The state of a square 2D grid with x and y exchanged."""
        parities, fields = self._parities(), list(u.transpose(-1, -2).unbind(1))
        xs, ys = ([index for index, parity in enumerate(parities) if parity == part] for part in "xy")
        for x, y in zip(xs, ys, strict=False):
            fields[x], fields[y] = fields[y], fields[x]
        return torch.stack([-x if kind == "pseudoscalar" else x for x, kind in zip(fields, parities, strict=True)], 1)

    def _parities(self) -> tuple[str, ...]:
        parities = self.parities or ("x" if self.grid.ndim == 1 else "scalar",) * self.channels
        if len(parities) != self.channels or not {*parities} <= {"scalar", "pseudoscalar", *"xyz"[: self.grid.ndim]}:
            raise SetupError(f"parities must give each of {self.channels} fields as scalar, pseudoscalar, x, y or z.")
        return tuple(parities)

    def wall_lift(self, t: PerSample) -> State | None:
        """A smooth state that has the wall values, if those vary in time."""
        return None

    def forward(self, t: PerSample, u: State) -> State:
        return self.physics(t, u)
