"""Made-up inputs of the right size. A run's data may be private, or no longer at hand."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from closure.units import ConditionUnits, Scaling

NOISE = 0.25  # without which a term made of differences would be little more than rounding


@dataclass(frozen=True)
class Samples:
    """Draws from torch's global generator. A value lies within `spread` deviations of its mean."""

    field_units: Scaling
    condition_units: ConditionUnits
    spread: float = 1.0

    def fields(self, like: Tensor) -> Tensor:
        """Waves with some noise."""
        (batch, channels, *cells), x = like.shape, _noise(like.shape)
        for axis, count in enumerate(cells):
            places = (torch.arange(count) / count).view(-1, *[1] * (len(cells) - axis - 1))
            phases = _noise([batch, channels, *[1] * len(cells)])
            x = NOISE * x + (1 - NOISE) * torch.sin(2 * math.pi * (places + phases))
        return self.field_units.physical(self.spread * x).to(like.dtype)

    def conditions(self, shapes: Mapping[str, Sequence[int]], like: Tensor) -> list[Tensor]:
        drawn = []
        for name, shape in shapes.items():
            mean, size = self.condition_units[name]
            drawn.append((mean + self.spread * size * _noise([len(like), *shape])).to(like))
        return drawn


def _noise(shape: Sequence[int]) -> Tensor:
    return 2 * torch.rand(*shape, dtype=torch.float64) - 1
