"""The optimiser that a stage names."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from closure.training.direct_search import DirectSearch
from closure.training.gauss_newton import GaussNewton
from closure.training.stage import Stage

# SOAP's matrices can start with this share of the first squared gradient on their diagonals.
FIRST_DIAGONAL = 1e-2


class _LeanAdam(torch.optim.Adam):
    """PyTorch's fused Adam on one vector, without the bookkeeping that takes a sixth of a small update."""

    def _patch_step_function(self) -> None:
        """Leaves out the hooks and profiler ranges."""

    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        (vector,), (beta1, beta2) = group["params"], group["betas"]
        if not (state := self.state[vector]):
            super().step()
            return
        torch._fused_adam_(
            [vector.data], [vector.grad], [state["exp_avg"]], [state["exp_avg_sq"]], [], [state["step"].add_(1)],
            lr=group["lr"], beta1=beta1, beta2=beta2, weight_decay=0.0, eps=group["eps"], amsgrad=False, maximize=False,
        )  # fmt: skip


def make_optimiser(stage: Stage, vector: Tensor, pieces: list[Tensor]) -> torch.optim.Optimizer:
    """For the parameters in `vector`, of which each has one of the `pieces`."""
    if stage.optimiser == "adam":
        if vector.is_cuda:
            return torch.optim.Adam([vector], vector.new_ones((), dtype=torch.float32), fused=True, capturable=True)
        return _LeanAdam([vector], fused=True) if vector.is_cpu else torch.optim.Adam([vector])
    if stage.optimiser == "gauss_newton":
        return GaussNewton(vector)
    if stage.optimiser == "nelder_mead":
        return DirectSearch(vector)
    from pytorch_optimizer import SOAP

    class SteadySOAP(SOAP):
        """The first gradients span few directions, and only rounding errors lie in the others."""

        def init_pre_conditioner(self, grad: Tensor, state: Any, **options: Any) -> None:  # type: ignore[override]
            super().init_pre_conditioner(grad, state, **options)
            squared = grad.square().sum()
            # A step would otherwise divide one such error by another, which can be 0.
            state["exp_avg_sq"].fill_(torch.finfo(grad.dtype).eps ** 2 * squared)
            # Distinct diagonal entries choose the rest of the eigenbasis, so that data in other units trains alike.
            size = FIRST_DIAGONAL * (1 - options["shampoo_beta"]) * squared
            for matrix in (matrix for matrix in state["GG"] if len(matrix) and stage.units):
                matrix.diagonal().copy_(size * torch.linspace(1, 2, len(matrix), device=size.device))

    # A closure's gradients can be tiny, and the usual epsilon would stall it.
    soap = partial(SteadySOAP, betas=(0.95, 0.99), weight_decay=0.0, eps=1e-16, precondition_1d=True)
    if stage.optimiser == "soap":
        return soap(pieces)
    return soap([vector], shampoo_beta=0.998, precondition_frequency=20)
