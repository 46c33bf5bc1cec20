"""Holds a file against the model."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from closure.errors import SetupError
from closure.export.parts import Case, Part, Run
from closure.export.samples import Samples
from closure.modules import seeded
from closure.units import by_field

# A file may differ from the model by so many times what rounding does to the model itself.
ROUNDINGS = 10


class Mismatch(Exception):
    """A file does not give what the model gives."""


def finite_cases(part: Part, samples: Samples, batches: Sequence[int]) -> list[Case]:
    """Made-up fields may be too rough for a solver, or outside the range of an equation. Calmer ones then serve."""
    for spread in (1.0, 0.1, 0.01):
        with seeded(0):
            cases = [part.case(replace(samples, spread=spread), batch) for batch in batches]
        if all(case.output.isfinite().all() for case in cases):
            return cases
    raise SetupError(
        "The model gives NaN or infinity on fields of its own size, so no file can be checked against it. If its "
        "training diverged, export weights=best."
    )


class Check:
    """The `tolerance` of each channel is a `share` of its size over the `cases`, and what rounding does to it."""

    def __init__(self, part: Part, cases: Sequence[Case], share: float) -> None:
        self.size = _largest([part.computed(case) for case in cases])
        with seeded(0):
            rounding = _largest([_rounding(part, case) for case in cases])
        self.tolerance = share * self.size + ROUNDINGS * rounding

    def error(self, run: Run, case: Case) -> float:
        """The largest, as a share of its channel's size."""
        with seeded(0):
            found = run(case.inputs)
        if found.shape != case.output.shape:
            raise Mismatch(f"it gives the shape {tuple(found.shape)} in place of {tuple(case.output.shape)}")
        errors = _largest([found - case.output])
        error = float((errors / self.size)[errors != 0].max()) if errors.any() else 0.0
        if not (errors <= self.tolerance).all():
            raise Mismatch(f"it differs from the model by {error:.2g} of the output's size")
        return error


def _rounding(part: Part, case: Case) -> Tensor:
    """Measured by moving the state in its last digits."""
    (state, *others), eps = case.inputs, torch.finfo(case.output.dtype).eps
    moved = part.run([state * (1 + eps * torch.randn_like(state)), *others])
    return (moved - case.output).abs() + eps * case.output.abs()


def _largest(fields: Sequence[Tensor]) -> Tensor:
    return torch.cat([by_field(x[..., None]) for x in fields], 1).abs().amax(1).double()
