"""tanh, erf, exp and GELU of whole vectors, to a few roundings."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from closure.acceleration.kernels.vectors import apply, choose, full_like, inlined, is_single_precision, power_of_two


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
NORMAL_LIMIT, MILLS_SCALE = 13.0, 0.25  # beyond the limit, the normal density is 0 in single precision


def _normal_polynomials() -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Highest power first: 2^r / sqrt(2 pi) for |r| <= 1/2, and Mills's ratio in 1 / (1 + MILLS_SCALE x)."""
    r, x = np.cos(np.linspace(0, np.pi, 101)) / 2, NORMAL_LIMIT * np.linspace(0, 1, 401) ** 3
    ratio = np.array([math.erfc(value / math.sqrt(2)) for value in x]) * np.exp(x * x / 2) * math.sqrt(math.pi / 2)
    mills = np.polyfit(1 / (1 + MILLS_SCALE * x), ratio, 7, w=(0.01 + np.exp(-x * x / 2)) / ratio)
    return tuple(np.polyfit(r, 2**r / math.sqrt(2 * math.pi), 5, w=2**-r).tolist()), tuple(mills.tolist())


DENSITY_P, MILLS_P = _normal_polynomials()
SINGLE_SERIES, DOUBLE_SERIES = (tuple(1 / math.factorial(k) for k in range(degree, -1, -1)) for degree in (7, 13))
# log(2) in two parts. The first has so few bits that its product with any exponent is exact.
LOG2_E, LN2_HIGH, LN2_LOW = math.log2(math.e), 355 / 512, -2.1219444005469058277e-4


@inlined
def _clip(x: Any, limit: float) -> Any:
    return choose(x, ">", limit, limit, choose(x, "<", -limit, -limit, x))


@inlined
def _polynomial(coefficients: Any, x: Any) -> Any:
    value = full_like(x, coefficients[0])
    for index in range(1, len(coefficients)):
        value = value * x + coefficients[index]
    return value


@inlined
def _tanh_by_doubling(x: Any, limit: float, upper: Any, lower: Any) -> Any:
    # Beyond the limit tanh is 1 to rounding. Doubling squares the fraction's error where it is largest.
    half = 0.5 * _clip(x, limit)
    square = half * half
    p, q = half * _polynomial(upper, square), _polynomial(lower, square)
    return (p + p) * q / (p * p + q * q)


@inlined
def tanh(x: Any) -> Any:
    if is_single_precision(x):
        return _tanh_by_doubling(x, 9.0, SINGLE_P, SINGLE_Q)
    # The fraction ends one rounding short of 1, which would leave the far tails a slope.
    inner = _tanh_by_doubling(x, 19.0, DOUBLE_P, DOUBLE_Q)
    return choose(x, ">", 19.0, 1.0, choose(x, "<", -19.0, -1.0, inner))


@inlined
def single_erf(x: Any) -> Any:
    bounded = _clip(x, ERF_LIMIT)
    return tanh(bounded * _polynomial(ERF_P, bounded * bounded))


@inlined
def _exp_by_halving(x: Any, limit: float, series: Any) -> Any:
    """2^n e^r with |r| <= log(2) / 2. Taking 2^n in two factors lets the result overflow and underflow."""
    bounded = _clip(x, limit)
    n = apply("rint", bounded * LOG2_E)
    half = apply("rint", 0.5 * n)
    rest = bounded - n * LN2_HIGH - n * LN2_LOW
    return _polynomial(series, rest) * power_of_two(half) * power_of_two(n - half)


@inlined
def exp(x: Any) -> Any:
    if is_single_precision(x):
        return _exp_by_halving(x, 110.0, SINGLE_SERIES)
    return _exp_by_halving(x, 750.0, DOUBLE_SERIES)


@inlined
def normal_distribution(x: Any) -> Any:
    """The standard one and its density, in single precision. The tail is the density times Mills's ratio."""
    size = apply("fabs", x)
    bounded = choose(size, ">", NORMAL_LIMIT, NORMAL_LIMIT, size)
    exponent = bounded * bounded * (-0.5 * LOG2_E)
    n = apply("rint", exponent)
    density = choose(size, ">", NORMAL_LIMIT, 0.0, _polynomial(DENSITY_P, exponent - n) * power_of_two(n))
    tail = density * _polynomial(MILLS_P, 1.0 / (1.0 + MILLS_SCALE * bounded))
    return choose(x, ">", 0.0, 1.0 - tail, tail), density


@inlined
def gelu_slope(x: Any) -> Any:
    share, density = normal_distribution(x)
    return share + x * density
