"""The instruction set that the kernels execute.

Memory is counted in slots. A slot holds one number for each of the `lanes` samples that run side by side,
so a shift along the grid is a shift in address and every instruction is a loop over contiguous memory.
Parameters and constants, which all samples share, sit in a separate flat array without lanes.
"""

from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np
from numpy.typing import NDArray

Addresses = NDArray[np.int64]


class Op(IntEnum):
    # Elementwise: out = the expression, or out += it when the instruction accumulates.
    ZERO = auto()
    AFFINE = auto()  # alpha a + beta
    COMBINE = auto()  # alpha a + beta b
    PRODUCT = auto()  # alpha a b
    QUOTIENT = auto()  # alpha a / b
    MASK = auto()  # alpha a where b is not 0, else 0
    SIGNED = auto()  # alpha a sign(b)
    TANH_SLOPE = auto()  # a (1 - b^2)
    LESS = auto()
    LESS_EQUAL = auto()
    ABS = auto()
    RELU = auto()
    TANH = auto()
    SQRT = auto()
    EXP = auto()
    LOG = auto()
    SIN = auto()
    COS = auto()
    ERF = auto()
    POWER = auto()  # a^beta
    # The rest read a table of pairs (i, j).
    TRANSFER = auto()  # out[i] = a[j]
    LOAD = auto()  # out[i] = shared[j] in every lane
    LOAD_GRADIENT = auto()  # gradient[j] += the sum of a[i] over lanes
    CORRELATE = auto()  # out[row, :] = shared[bias + row] + sum of shared[j + row * stride] a[i:]
    CORRELATE_GRADIENT = auto()  # gradient[j + row * stride] += b[row, :] . a[i:], and likewise the bias


# Columns of an encoded instruction.
OP, OUT, A, B, LENGTH, ACCUMULATE, TABLE, PAIRS, ROWS, PITCH, STRIDE, BIAS = range(12)


@dataclass(slots=True)
class Instruction:
    op: Op
    out: int | None
    a: int | None = None
    b: int | None = None
    length: int = 0
    accumulate: bool = False
    alpha: float = 1.0
    beta: float = 0.0
    table: Addresses | None = None
    rows: int = 0
    pitch: int = 0
    stride: int = 0
    bias: int = -1
