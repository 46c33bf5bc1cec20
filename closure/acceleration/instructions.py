"""The instruction set that the kernels execute.

Memory is counted in slots. A slot holds one number for each of the `lanes` samples that run side by side,
so a shift along the grid is a shift in address and every instruction is a loop over contiguous memory.
Parameters and coefficients, which all samples share, sit in a separate flat array without lanes.
"""

from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Addresses = NDArray[np.int64]


class Op(IntEnum):
    # Elementwise: out = the expression, or out += it when the instruction accumulates. Each entry of the table has
    # the offsets from out, a and b of one run of `length` numbers.
    ZERO = auto()
    AFFINE = auto()  # alpha a + beta
    COMBINE = auto()  # alpha a + beta b
    PRODUCT = auto()  # alpha a b
    QUOTIENT = auto()  # alpha a / b
    MASK = auto()  # alpha a where b is not 0, else -0, which changes no number that it is added to
    GATE = auto()  # alpha a b where b is not 0, else 0
    SIGNED = auto()  # alpha a sign(b)
    TANH_SLOPE = auto()  # a (1 - b^2)
    SIGMOID_SLOPE = auto()  # a (1 - b) b
    LESS = auto()
    LESS_EQUAL = auto()
    EQUAL = auto()
    MAXIMUM = auto()  # NaN if either is
    ABS = auto()
    RELU = auto()
    TANH = auto()
    SIGMOID = auto()
    SQRT = auto()
    EXP = auto()
    EXPM1 = auto()
    LOG = auto()
    LOG1P = auto()
    SIN = auto()
    COS = auto()
    SINH = auto()
    COSH = auto()
    ERF = auto()
    POWER = auto()  # a^beta
    GELU = auto()  # in single precision only, as is its slope
    GELU_SLOPE = auto()  # a gelu'(b)
    TRANSPOSE = auto()  # out[row * pitch + i] = a[i * stride + row], for one lane
    FOURIER = auto()  # a transform of `length` lines side by side, for each of `rows` arrays; b is its workspace
    # The rest read a table of pairs (i, j). The last three write to the gradient of the shared numbers.
    TRANSFER = auto()  # out[i] = a[j]
    LOAD = auto()  # out[i:] = shared[j:] in every lane
    CORRELATE = auto()  # out[row, :] = shared[bias + row] + sum of shared[j + row * stride] a[i:]
    WINOGRAD = auto()  # the same with fewer multiplications. Its table goes on after the pairs.
    LOAD_GRADIENT = auto()  # gradient[j:] += the sum of a[i:] over lanes
    CORRELATE_GRADIENT = auto()  # gradient[j + row * stride] += b[row, :] . a[i:], and likewise the bias
    WINOGRAD_GRADIENT = auto()


class Row(NamedTuple):
    """An encoded instruction, counted in numbers. A negative address is the complement of one in the frame."""

    kernel: int  # where its machine code is
    alpha: float
    beta: float
    op: int
    out: int
    a: int
    b: int
    length: int
    accumulate: int
    table: int  # where its table starts among all
    entries: int
    rows: int
    pitch: int
    stride: int
    bias: int
    lanes: int


class Layout(NamedTuple):
    """What the driver needs to know of a program."""

    lanes: int
    scratch_size: int
    frame_size: int
    # The code steps forwards up to `backward`, and backwards from there to `end`.
    backward: int
    end: int
    # The scratch addresses of the four ports and of their cotangents.
    carry: int
    carry_cotangent: int
    inputs: int
    inputs_cotangent: int
    result: int
    result_cotangent: int
    outputs: int
    outputs_cotangent: int
    output_slots: int
    backward_reads_inputs: int


# The kernels read arrays of these records, by the same names. Short rows leave more of the cache to the data.
_WIDE = {"kernel": np.int64, "alpha": np.float64, "beta": np.float64}
ROW = np.dtype([(name, _WIDE.get(name, np.int32)) for name in Row._fields], align=True)
LAYOUT = np.dtype([(name, np.int64) for name in Layout._fields])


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
    plan: Any = None  # the `Plan` of a Fourier transform or the `Bands` of Winograd's method, which give a table
