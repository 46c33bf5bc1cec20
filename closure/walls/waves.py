"""Random states that meet the walls."""

import numpy as np
import torch
from numpy.typing import NDArray

from closure.walls.grids import WalledGrid


def random_waves(
    grid: WalledGrid, fields: int, modes: int, peak: float, generator: np.random.Generator
) -> NDArray[np.float64]:
    """The first 2 * `modes` half waves with normal amplitudes, scaled to `peak`, plus the lift of the wall values."""
    left, right = grid.walls.is_dirichlet.numpy()[..., None]
    fractions = (np.arange(grid.shape[0]) + 0.5) / grid.shape[0]
    angles = np.pi * (np.arange(1, 2 * modes + 1)[:, None] - 0.5 * (left != right)) * fractions
    waves = (generator.standard_normal((fields, 2 * modes, 1)) * np.where(left, np.sin(angles), np.cos(angles))).sum(1)
    lift = grid.lift(torch.zeros(1, 1, 1, dtype=torch.float64))
    return peak * waves / np.abs(waves).max(-1, keepdims=True) + lift.view(-1, *grid.shape).numpy()
