"""Chooses the device of a run."""

import math
from typing import NamedTuple

import torch

from closure import resources
from closure.app.build import equations, models
from closure.app.config.schema import AUTO, Resolved

# A GPU takes about as long for a small step as for a large one. In docs/performance.md, it overtakes the kernels
# between 6 and 43 million products in one call of the network, for each core of the CPU.
PRODUCTS_PER_CORE = 15_000_000
# A solver's step costs about as much as a network with so many weights.
WEIGHTS_OF_SOLVER = 500


class Placement(NamedTuple):
    device: torch.device
    reason: str | None = None  # where there was a choice


def placement(settings: Resolved) -> Placement:
    if settings.device != AUTO or not torch.cuda.is_available():
        return Placement(resources.device(settings.device))
    batch = settings.training.batch_size if settings.will_train else settings.data.test.trajectories
    cells, cores = math.prod(equations.state_grid(settings).shape), min(torch.get_num_threads(), batch)
    products = (models.parameter_count(settings) + WEIGHTS_OF_SOLVER) * cells * batch
    name, other = ("cuda", "cpu") if products > PRODUCTS_PER_CORE * cores else ("cpu", "cuda")
    reason = (
        f"device=auto takes {name}, which should be faster for about {products / 1e6:,.1f} million products a step "
        f"with {cores} CPU threads. Set device={other} to choose otherwise."
    )
    return Placement(torch.device(name), reason)
