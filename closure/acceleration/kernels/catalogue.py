"""The kernel of each instruction.

A kernel takes (row, out, a, b, table, numbers), where the numbers are the shared ones or their gradient.
"""

from typing import Any

import numpy as np

from closure.acceleration.instructions import Op
from closure.acceleration.kernels import convolution, elementwise, fourier, moves, winograd

_OTHERS = {
    Op.TRANSPOSE: moves.transpose,
    Op.FOURIER: fourier.transform,
    Op.TRANSFER: moves.transfer,
    Op.LOAD: moves.load_shared,
    Op.CORRELATE: convolution.correlate,
    Op.WINOGRAD: winograd.correlate,
    Op.LOAD_GRADIENT: moves.add_to_gradient,
    Op.CORRELATE_GRADIENT: convolution.correlate_gradient,
    Op.WINOGRAD_GRADIENT: winograd.correlate_gradient,
}


def kernel_for(op: Op, dtype: np.dtype[Any]) -> Any:
    return _OTHERS.get(op) or elementwise.kernel_for(op, dtype == np.float32)
