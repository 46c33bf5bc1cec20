"""The size of each field, by which networks, losses, solvers and scores become independent of its units."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor, nn

from closure.errors import SetupError, require_positive, require_range
from closure.tensors import Constant, full_precision

# A deviation below this share of the mean is the rounding of a constant field.
ROUNDING = 1e-14
# Nothing at all may be missing from an equation, but a scale must be positive.
SMALLEST_TERM = 1e-9


def by_field(u: Tensor, axis: int = 1) -> Tensor:
    """All values of each field, as (field, value)."""
    return u.movedim(axis, 0).flatten(1)


def root_mean_square(u: Tensor, axis: int = 1) -> Tensor:
    return by_field(u, axis).double().square().mean(1).sqrt()


def deviation(u: Tensor, axis: int = 1) -> Tensor:
    """The standard deviation of each field or, for one that is constant, its size or else 1."""
    spread, mean = torch.std_mean(by_field(u, axis).double(), 1, correction=0)
    return torch.where(spread > ROUNDING * mean.abs(), spread, torch.where(mean != 0, mean.abs(), 1.0))


def along_fields(values: Tensor, like: Tensor, axis: int = 1) -> Tensor:
    """One number for each field, shaped to broadcast against `like`."""
    return values.view(-1, *[1] * (like.ndim - axis - 1))


class Scaling:
    """Between values u and standard ones x = (u - shift) / scale, with one shift and scale for each channel.

    An empty sequence stands for no shift, or no scale.
    """

    def __init__(self, shift: Sequence[float], scale: Sequence[float]) -> None:
        self._shift, self._scale = (
            Constant(torch.tensor(x, dtype=torch.float64, device="cpu")) for x in (shift, scale)
        )
        self.shift, self.scale = tuple(shift) or (0.0,), tuple(scale) or (1.0,)
        self._shifts, self._scales = any(shift), any(value != 1 for value in scale)

    def with_conditions(self, conditions: ConditionUnits, channels: int, place: int) -> Scaling:
        """For `channels` of its own, with those of the conditions put in at `place`."""
        shift, scale = ([*x] * (channels // len(x)) for x in (self.shift, self.scale))
        shift[place:place], scale[place:place] = zip(*conditions.values(), strict=True)
        return Scaling(shift, scale)

    def standard(self, u: Tensor, axis: int = 1) -> Tensor:
        u = u - along_fields(self._shift.like(u), u, axis) if self._shifts else u
        return u / along_fields(self._scale.like(u), u, axis) if self._scales else u

    def physical(self, x: Tensor, axis: int = 1) -> Tensor:
        x = x * along_fields(self._scale.like(x), x, axis) if self._scales else x
        return x + along_fields(self._shift.like(x), x, axis) if self._shifts else x


# The conditions that a network reads, each with its mean and its deviation.
ConditionUnits = Mapping[str, Sequence[float]]


class WithNetwork(nn.Module):
    """The part of a model that holds the `network`, and converts between the fields' units and the network's."""

    network: nn.Module
    conditions: tuple[str, ...] = ()  # those that it reads
    network_inputs = network_outputs = Scaling((), ())
    observed: int
    on_term: Callable[[Tensor], Tensor] | None = None  # the equation's constraint, for the observed fields

    @staticmethod
    def within(model: nn.Module) -> WithNetwork:
        return next(module for module in model.modules() if isinstance(module, WithNetwork))

    def apply_network(self, inputs: Tensor) -> Tensor:
        with full_precision(inputs):
            return self.physical_output(self.network(self.network_inputs.standard(inputs)))

    def physical_output(self, given: Tensor) -> Tensor:
        return self.constrained_output(self.network_outputs.physical(given))

    def constrained_output(self, output: Tensor) -> Tensor:
        if self.on_term is None:
            return output
        term = self.on_term(output[:, : self.observed])
        return torch.cat([term, output[:, self.observed :]], 1) if output.shape[1] > self.observed else term


# Equal numbers give the same object, whose constants are then already on the device.
_scaling = lru_cache(maxsize=256)(Scaling)


@dataclass(frozen=True)
class Units:
    """For each field: its mean `shift`, its deviation `scale`, and the size of the `term` that a closure must add."""

    shift: Sequence[float]
    scale: Sequence[float]
    term: Sequence[float]

    def __post_init__(self) -> None:
        for name in ("shift", "scale", "term"):
            values = getattr(self, name)
            if not isinstance(values, list | tuple) or len(values) != len(self.shift):
                raise SetupError(f"{name} must list one number for each field, not {values!r}.")
            for value in values:
                require_range(name, value, -math.inf) if name == "shift" else require_positive(name, value)
            object.__setattr__(self, name, tuple(map(float, values)))

    @staticmethod
    def of(states: Tensor, missing: Tensor, dt: float) -> Units:
        """From typical `states`, and the rates of change that are `missing` there over a step of `dt`."""
        scale = deviation(states)
        term = root_mean_square(missing.nan_to_num(0, 0, 0)).maximum(SMALLEST_TERM * scale / dt)
        return Units(by_field(states).double().mean(1).tolist(), scale.tolist(), term.tolist())

    def first(self, fields: int | None) -> Units:
        return Units(self.shift[:fields], self.scale[:fields], self.term[:fields])

    def of_states(self, hidden: int = 0) -> Scaling:
        """For the fields, followed by `hidden` channels that have no units."""
        return _scaling((*self.shift, *[0.0] * hidden), (*self.scale, *[1.0] * hidden))

    def of_changes(self, hidden: int = 0) -> Scaling:
        return _scaling((), (*self.scale, *[1.0] * hidden))

    def require_fields(self, fields: int) -> None:
        if len(self.scale) != fields:
            raise SetupError(f"The units list {len(self.scale)} numbers each, and the model has {fields} fields.")
