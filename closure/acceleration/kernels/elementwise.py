"""Elementwise instructions."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from closure.acceleration.instructions import Op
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


def _lambert_fraction(depth: int) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """P and Q, highest power first, with tanh x = x P(x^2) / Q(x^2): Lambert's continued fraction, cut off."""
    upper, lower = np.array([Fraction(2 * depth - 1)]), np.array([Fraction(1)])
    for level in range(depth - 1, 0, -1):
        upper, lower = np.polyadd((2 * level - 1) * upper, np.append(lower, 0)), upper
    return tuple(float(c / upper[-1]) for c in lower), tuple(float(c / upper[-1]) for c in upper)


SINGLE_P, SINGLE_Q = _lambert_fraction(8)
DOUBLE_P, DOUBLE_Q = _lambert_fraction(18)
ERF_LIMIT = 4.0  # beyond it erf is 1 in single precision


def _erf_polynomial(degree: int) -> tuple[float, ...]:
    """P, highest power first, with erf x = tanh(x P(x^2)) to single precision: a fit weighted by its effect."""
    x = np.linspace(0, ERF_LIMIT, 401)[1:]
    erf = np.array([math.erf(value) for value in x])
    return tuple(np.polyfit(x * x, np.arctanh(erf) / x, degree, w=x * (1 - erf**2) / erf).tolist())


ERF_P = _erf_polynomial(6)


@inlined
def _polynomial(coefficients: Any, x: Any) -> Any:
    value = full_like(x, coefficients[0])
    for index in range(1, len(coefficients)):
        value = value * x + coefficients[index]
    return value


@inlined
def _tanh_by_doubling(x: Any, limit: float, upper: Any, lower: Any) -> Any:
    # Beyond the limit tanh is 1 to rounding. Doubling squares the fraction's error where it is largest.
    half = 0.5 * choose(x, ">", limit, limit, choose(x, "<", -limit, -limit, x))
    square = half * half
    p, q = half * _polynomial(upper, square), _polynomial(lower, square)
    return (p + p) * q / (p * p + q * q)


@inlined
def _tanh(x: Any) -> Any:
    if is_single_precision(x):
        return _tanh_by_doubling(x, 9.0, SINGLE_P, SINGLE_Q)
    return _tanh_by_doubling(x, 19.0, DOUBLE_P, DOUBLE_Q)


@inlined
def _single_erf(x: Any) -> Any:
    bounded = choose(x, ">", ERF_LIMIT, ERF_LIMIT, choose(x, "<", -ERF_LIMIT, -ERF_LIMIT, x))
    return _tanh(bounded * _polynomial(ERF_P, bounded * bounded))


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
_mask = _loop(lambda a, b, alpha, beta: choose(b, "==", 0.0, 0.0, alpha * a))
_signed = _loop(lambda a, b, alpha, beta: a * choose(b, ">", 0.0, alpha, choose(b, "<", 0.0, -alpha, 0.0)))
_tanh_slope = _loop(lambda a, b, alpha, beta: a * (1.0 - b * b))
_less = _loop(lambda a, b, alpha, beta: choose(a, "<", b, 1.0, 0.0))
_less_equal = _loop(lambda a, b, alpha, beta: choose(a, "<=", b, 1.0, 0.0))
_abs = _loop(lambda a, b, alpha, beta: apply("fabs", a))
_relu = _loop(lambda a, b, alpha, beta: choose(a, "<", 0.0, 0.0, a))
_tanh_rows = _loop(lambda a, b, alpha, beta: _tanh(a))
_single_erf_rows = _loop(lambda a, b, alpha, beta: _single_erf(a))


@kernel
def _library_function(op: int, out: Any, a: Any, length: int, exponent: float) -> None:
    for i in range(length):
        if op == Op.SQRT:
            out[i] = math.sqrt(a[i])
        elif op == Op.EXP:
            out[i] = math.exp(a[i])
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
        _tanh_rows(out, a, b, length, False, alpha, beta)
    elif op == Op.ERF and is_single_precision(load(a, 0, 1)):
        _single_erf_rows(out, a, b, length, False, alpha, beta)
    else:
        _library_function(op, out, a, length, beta)
