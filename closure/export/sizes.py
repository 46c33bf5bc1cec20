"""Which numbers of cells a closure takes, found by trying them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from closure.export.checking import Check, Mismatch
from closure.export.parts import Case, Closure, Part

MULTIPLES = (1, 2, 4, 8, 16, 32, 64)


class FreeCells(NamedTuple):
    """Each axis may have any `multiple` of cells, which the `cases` try."""

    multiple: int
    cases: list[Case]


def free_cells(part: Part, case: Case, check: Check) -> FreeCells | None:
    """None if the part belongs to one grid."""
    cells = case.output.shape[2:]
    doubled = _resized(part, case, [2 * n for n in cells]) if cells and isinstance(part, Closure) else None
    if not doubled or not _repeats(case, doubled, check):
        return None
    for multiple in MULTIPLES:
        # Each axis grows by another amount, as a program could have tied the axes of a square grid together.
        if larger := _resized(part, case, [n + multiple * (2 * axis + 1) for axis, n in enumerate(cells)]):
            smaller = _resized(part, case, [n - n // 2 // multiple * multiple for n in cells])
            return FreeCells(multiple, [*filter(None, [smaller]), larger, doubled])
    return None


def _resized(part: Part, case: Case, cells: Sequence[int]) -> Case | None:
    """With the inputs repeated or cut off. None if the network does not take so many cells."""
    (inputs,) = case.inputs
    for axis, count in enumerate(cells, 2):
        inputs = inputs.index_select(axis, torch.arange(count) % inputs.shape[axis])
    try:
        output = part.run([inputs])
    except Exception:  # a user's network may refuse in any way
        return None
    return Case([inputs], output) if output.shape[2:] == inputs.shape[2:] else None


def _repeats(case: Case, doubled: Case, check: Check) -> bool:
    """Whether the term stays the same on a longer domain. That of a network with weights for Fourier modes does not.

    The cells near the seam are left out, as those had an end of the domain beside them.
    """

    def first_half(output: Tensor) -> Tensor:
        for axis, cells in enumerate(case.output.shape[2:], 2):
            output = output.narrow(axis, 0, (cells + 1) // 2)
        return output

    try:
        check.error(lambda _: first_half(doubled.output), case._replace(output=first_half(case.output)))
    except Mismatch:
        return False
    return True
