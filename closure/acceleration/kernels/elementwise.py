"""Elementwise instructions."""

import math
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from closure.acceleration.instructions import Op
from closure.acceleration.kernels.functions import exp, gelu_slope, normal_distribution, single_erf, tanh
from closure.acceleration.kernels.vectors import (
    apply,
    choose,
    full_like,
    inlined,
    load,
    shifted,
    size,
    store,
    store_first,
)

OF_VECTORS: dict[Op, Callable[[Any, Any, Any, Any], Any]] = {
    Op.ZERO: lambda a, b, alpha, beta: full_like(a, 0.0),
    Op.AFFINE: lambda a, b, alpha, beta: alpha * a + beta,
    Op.COMBINE: lambda a, b, alpha, beta: alpha * a + beta * b,
    Op.PRODUCT: lambda a, b, alpha, beta: alpha * a * b,
    Op.QUOTIENT: lambda a, b, alpha, beta: alpha * a / b,
    Op.MASK: lambda a, b, alpha, beta: choose(b, "==", 0.0, -0.0, alpha * a),
    Op.GATE: lambda a, b, alpha, beta: choose(b, "==", 0.0, 0.0, alpha * a * b),
    Op.SIGNED: lambda a, b, alpha, beta: a * choose(b, ">", 0.0, alpha, choose(b, "<", 0.0, -alpha, 0.0)),
    Op.TANH_SLOPE: lambda a, b, alpha, beta: a * (1.0 - b * b),
    Op.SIGMOID_SLOPE: lambda a, b, alpha, beta: a * (1.0 - b) * b,
    Op.LESS: lambda a, b, alpha, beta: choose(a, "<", b, 1.0, 0.0),
    Op.LESS_EQUAL: lambda a, b, alpha, beta: choose(a, "<=", b, 1.0, 0.0),
    Op.EQUAL: lambda a, b, alpha, beta: choose(a, "==", b, 1.0, 0.0),
    Op.MAXIMUM: lambda a, b, alpha, beta: choose(a, "<", b, b, choose(b, "==", b, a, b)),
    Op.ABS: lambda a, b, alpha, beta: apply("fabs", a),
    Op.RELU: lambda a, b, alpha, beta: choose(a, "<", 0.0, 0.0, a),
    Op.TANH: lambda a, b, alpha, beta: tanh(a),
    Op.SIGMOID: lambda a, b, alpha, beta: 1.0 / (1.0 + exp(0.0 - a)),
    Op.SQRT: lambda a, b, alpha, beta: apply("sqrt", a),
    Op.EXP: lambda a, b, alpha, beta: exp(a),
}
OF_SINGLE_VECTORS: dict[Op, Callable[[Any, Any, Any, Any], Any]] = {
    Op.ERF: lambda a, b, alpha, beta: single_erf(a),
    Op.GELU: lambda a, b, alpha, beta: a * normal_distribution(a)[0],
    Op.GELU_SLOPE: lambda a, b, alpha, beta: a * gelu_slope(b),
}
OF_NUMBERS: dict[Op, Callable[[Any, Any], Any]] = {
    Op.EXPM1: lambda a, beta: math.expm1(a),
    Op.LOG: lambda a, beta: math.log(a),
    Op.LOG1P: lambda a, beta: math.log1p(a),
    Op.SIN: lambda a, beta: math.sin(a),
    Op.COS: lambda a, beta: math.cos(a),
    Op.SINH: lambda a, beta: math.sinh(a),
    Op.COSH: lambda a, beta: math.cosh(a),
    Op.ERF: lambda a, beta: math.erf(a),
    Op.POWER: lambda a, beta: a ** type(a)(beta),
}
formula: Any = None  # `kernel_for` gives each kernel its own


def kernel_for(op: Op, is_single: bool) -> Any:
    """The formula is a global of the result, since numba cannot cache a closure."""
    of_vectors = OF_VECTORS | OF_SINGLE_VECTORS if is_single else OF_VECTORS
    loop, chosen = (_by_vectors, of_vectors[op]) if op in of_vectors else (_by_numbers, OF_NUMBERS[op])
    return FunctionType(loop.__code__, globals() | {"formula": inlined(chosen)})


def _by_vectors(row: Any, out: Any, a: Any, b: Any, table: Any, _: Any) -> None:
    step, length, accumulate = size(load(a, 0, 1)), np.int64(row.length), row.accumulate != 0
    alpha, beta, end = row.alpha, row.beta, max(0, length - step)
    for run in range(row.entries):
        to, x, y = shifted(out, table[3 * run]), shifted(a, table[3 * run + 1]), shifted(b, table[3 * run + 2])
        # The last vector may overlap the one before it, so it reads first and writes last.
        last = formula(load(x, end, 1), load(y, end, 1), alpha, beta)
        last = load(to, end, 1) + last if accumulate else last
        i = 0
        while i + 3 * step < end:  # four registers at once hide the latency of a long formula
            four = formula(load(x, i, 4), load(y, i, 4), alpha, beta)
            store(to, i, load(to, i, 4) + four if accumulate else four)
            i += 4 * step
        while i < end:
            one = formula(load(x, i, 1), load(y, i, 1), alpha, beta)
            store(to, i, load(to, i, 1) + one if accumulate else one)
            i += step
        if length >= step:
            store(to, end, last)
        else:
            store_first(to, 0, last, length)


def _by_numbers(row: Any, out: Any, a: Any, b: Any, table: Any, _: Any) -> None:
    for run in range(row.entries):
        to, x = shifted(out, table[3 * run]), shifted(a, table[3 * run + 1])
        for i in range(row.length):
            to[i] = formula(x[i], row.beta)
