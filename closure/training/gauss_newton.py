"""Levenberg-Marquardt steps, which fit a small model to many more digits than gradient descent."""

from collections.abc import Callable

import torch
from torch import Tensor

from closure.tensors import one_thread

# As shares of the largest squared singular value. Below the least, the differences' own error would steer the step.
FIRST_DAMPING, LEAST_DAMPING, MOST_DAMPING = 1e-6, 1e-22, 1.0
DIFFERENCE = 1e-6


class GaussNewton(torch.optim.Optimizer):
    """For one float64 vector of parameters. The Jacobian costs one evaluation of the residuals for each parameter."""

    def __init__(self, vector: Tensor) -> None:
        super().__init__([vector], {"lr": 1.0, "damping": FIRST_DAMPING})

    @torch.no_grad()
    def fit(self, residuals: Callable[[], Tensor]) -> Tensor:
        """Moves the share `lr` of the least damped step that lowers the mean squared residual, if any does.

        Returns that mean as it was, or NaN if the residuals or their Jacobian are not finite.
        """
        (group,) = self.param_groups
        (vector,) = group["params"]
        start, residual = vector.clone(), residuals()
        loss, columns = residual.square().mean(), residual.new_empty(len(vector) + 1, len(residual))
        for index in range(len(vector)):
            vector[index] += DIFFERENCE
            columns[index] = (residuals() - residual) / DIFFERENCE
            vector.copy_(start)
        columns[-1] = residual
        if not columns.isfinite().all():
            return loss * torch.nan
        with one_thread():
            # QR keeps the digits that the normal equations would lose.
            triangle = torch.linalg.qr(columns.T, mode="r").R
            left, values, right = torch.linalg.svd(triangle[:, :-1], full_matrices=False)
        projected, damping = left.T @ triangle[:, -1], max(group["damping"] / 10, LEAST_DAMPING)
        while damping <= MOST_DAMPING:
            step = -right.T @ (projected * values / (values**2 + damping * values[0] ** 2))
            vector.copy_(start + group["lr"] * step)
            if residuals().square().mean() < loss:
                group["damping"] = damping
                return loss
            damping *= 10
        vector.copy_(start)
        return loss
