"""Elementwise instructions."""

import math
from typing import Any

from closure.acceleration.instructions import Op
from closure.acceleration.kernels.functions import exp, single_erf, tanh
from closure.acceleration.kernels.vectors import (
    apply,
    choose,
    full_like,
    inlined,
    is_single_precision,
    kernel,
    load,
    size,
    store,
    store_first,
)


def _loop(formula: Any) -> Any:
    """A kernel that applies formula(a, b, alpha, beta) to vectors along a row."""
    formula = inlined(formula)

    @inlined
    def run(out: Any, a: Any, b: Any, length: int, accumulate: bool, alpha: float, beta: float) -> None:
        step = size(load(a, 0, 2))
        whole = length - length % step
        for i in range(0, whole, step):
            value = formula(load(a, i, 2), load(b, i, 2), alpha, beta)
            store(out, i, load(out, i, 2) + value if accumulate else value)
        for i in range(whole, length, step // 2):
            rest = formula(load(a, i, 1), load(b, i, 1), alpha, beta)
            rest = load(out, i, 1) + rest if accumulate else rest
            if length - i >= step // 2:
                store(out, i, rest)
            else:
                store_first(out, i, rest, length - i)

    return run


_zero = _loop(lambda a, b, alpha, beta: full_like(a, 0.0))
_affine = _loop(lambda a, b, alpha, beta: alpha * a + beta)
_combine = _loop(lambda a, b, alpha, beta: alpha * a + beta * b)
_product = _loop(lambda a, b, alpha, beta: alpha * a * b)
_quotient = _loop(lambda a, b, alpha, beta: alpha * a / b)
_mask = _loop(lambda a, b, alpha, beta: choose(b, "==", 0.0, -0.0, alpha * a))
_gate = _loop(lambda a, b, alpha, beta: choose(b, "==", 0.0, 0.0, alpha * a * b))
_signed = _loop(lambda a, b, alpha, beta: a * choose(b, ">", 0.0, alpha, choose(b, "<", 0.0, -alpha, 0.0)))
_tanh_slope = _loop(lambda a, b, alpha, beta: a * (1.0 - b * b))
_sigmoid_slope = _loop(lambda a, b, alpha, beta: a * (1.0 - b) * b)
_less = _loop(lambda a, b, alpha, beta: choose(a, "<", b, 1.0, 0.0))
_less_equal = _loop(lambda a, b, alpha, beta: choose(a, "<=", b, 1.0, 0.0))
_equal = _loop(lambda a, b, alpha, beta: choose(a, "==", b, 1.0, 0.0))
_maximum = _loop(lambda a, b, alpha, beta: choose(a, "<", b, b, choose(b, "==", b, a, b)))
_abs = _loop(lambda a, b, alpha, beta: apply("fabs", a))
_relu = _loop(lambda a, b, alpha, beta: choose(a, "<", 0.0, 0.0, a))
_tanh = _loop(lambda a, b, alpha, beta: tanh(a))
_sigmoid = _loop(lambda a, b, alpha, beta: 1.0 / (1.0 + exp(0.0 - a)))
_sqrt = _loop(lambda a, b, alpha, beta: apply("sqrt", a))
_exp = _loop(lambda a, b, alpha, beta: exp(a))
_single_erf = _loop(lambda a, b, alpha, beta: single_erf(a))


@kernel
def _library_function(op: int, out: Any, a: Any, length: int, exponent: float) -> None:
    for i in range(length):
        if op == Op.EXPM1:
            out[i] = math.expm1(a[i])
        elif op == Op.LOG1P:
            out[i] = math.log1p(a[i])
        elif op == Op.SINH:
            out[i] = math.sinh(a[i])
        elif op == Op.COSH:
            out[i] = math.cosh(a[i])
        elif op == Op.LOG:
            out[i] = math.log(a[i])
        elif op == Op.SIN:
            out[i] = math.sin(a[i])
        elif op == Op.COS:
            out[i] = math.cos(a[i])
        elif op == Op.ERF:
            out[i] = math.erf(a[i])
        else:
            out[i] = a[i] ** exponent


@kernel
def _less_common(op: int, out: Any, a: Any, b: Any, length: int, add: bool, alpha: Any, beta: Any) -> None:
    """Not inlined, which keeps the loop over instructions small."""
    if op == Op.GATE:
        _gate(out, a, b, length, add, alpha, beta)
    elif op == Op.SIGMOID_SLOPE:
        _sigmoid_slope(out, a, b, length, add, alpha, beta)
    elif op == Op.EQUAL:
        _equal(out, a, b, length, False, alpha, beta)
    elif op == Op.MAXIMUM:
        _maximum(out, a, b, length, False, alpha, beta)
    elif op == Op.SIGMOID:
        _sigmoid(out, a, b, length, False, alpha, beta)
    elif op == Op.SQRT:
        _sqrt(out, a, b, length, False, alpha, beta)
    elif op == Op.EXP:
        _exp(out, a, b, length, False, alpha, beta)
    elif op == Op.ERF and is_single_precision(load(a, 0, 1)):
        _single_erf(out, a, b, length, False, alpha, beta)
    else:
        _library_function(op, out, a, length, beta)


@inlined
def elementwise(op: int, out: Any, a: Any, b: Any, length: int, add: bool, alpha: Any, beta: Any) -> None:
    if op == Op.ZERO:
        _zero(out, a, b, length, False, alpha, beta)
    elif op == Op.AFFINE:
        _affine(out, a, b, length, add, alpha, beta)
    elif op == Op.COMBINE:
        _combine(out, a, b, length, False, alpha, beta)
    elif op == Op.PRODUCT:
        _product(out, a, b, length, add, alpha, beta)
    elif op == Op.QUOTIENT:
        _quotient(out, a, b, length, add, alpha, beta)
    elif op == Op.MASK:
        _mask(out, a, b, length, add, alpha, beta)
    elif op == Op.SIGNED:
        _signed(out, a, b, length, add, alpha, beta)
    elif op == Op.TANH_SLOPE:
        _tanh_slope(out, a, b, length, add, alpha, beta)
    elif op == Op.LESS:
        _less(out, a, b, length, False, alpha, beta)
    elif op == Op.LESS_EQUAL:
        _less_equal(out, a, b, length, False, alpha, beta)
    elif op == Op.ABS:
        _abs(out, a, b, length, False, alpha, beta)
    elif op == Op.RELU:
        _relu(out, a, b, length, False, alpha, beta)
    elif op == Op.TANH:
        _tanh(out, a, b, length, False, alpha, beta)
    else:
        _less_common(op, out, a, b, length, add, alpha, beta)
