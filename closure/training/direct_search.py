"""Nelder and Mead's search for a few constants, by the validation score alone."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor

MOST_CONSTANTS = 8
FIRST_FACTOR = 1.5  # by which each constant is first changed


class _Unknown(Exception):
    """The search has asked for a point that has not been tried."""


class DirectSearch(torch.optim.Optimizer):
    """Each step puts other constants in `vector`, and `tell` gives their cost. A constant keeps its sign.

    The state is the start and the costs so far, from which SciPy's search is replayed up to its next question.
    """

    def __init__(self, vector: Tensor) -> None:
        super().__init__([vector], {"lr": 0.0, "start": vector.tolist(), "costs": []})
        self.vector = vector

    def tell(self, cost: float) -> None:
        self.param_groups[0]["costs"] = [*self.param_groups[0]["costs"], min(cost, 1e300)]

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        from scipy.optimize import minimize

        (group,) = self.param_groups
        known, start = iter(group["costs"]), np.array(group["start"])
        free = np.flatnonzero(start)

        def cost(logarithms: Any) -> float:
            if (value := next(known, None)) is None:
                start[free] *= np.exp(logarithms)
                raise _Unknown
            return value

        simplex = math.log(FIRST_FACTOR) * np.eye(len(free) + 1, len(free), -1)
        options = {"initial_simplex": simplex, "xatol": -1, "maxiter": math.inf, "maxfev": math.inf}
        with suppress(_Unknown):
            minimize(cost, simplex[0], method="Nelder-Mead", options=options)
        self.vector.copy_(torch.from_numpy(start))
