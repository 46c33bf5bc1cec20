"""Nonlinear functions on a tape, with PyTorch's values and slopes also at ties, at NaN and in the far tails."""

import math
from collections.abc import Callable

import torch

from closure.acceleration.addresses import inner_axis
from closure.acceleration.arithmetic import Arithmetic, Real, as_number, shape_of
from closure.acceleration.instructions import Op
from closure.acceleration.routes import Unsupported
from closure.acceleration.tape import Shared, Value
from closure.acceleration.tape_nodes import Partial

# Up to this whole exponent, a power is a product.
LONGEST_PRODUCT = 8
# An operand, whose cotangent grows by op(the result's cotangent, slope).
Slope = tuple[Real, Op, Real]


class Functions(Arithmetic):
    def function(self, op: Op, x: Real) -> Value:
        a = self.stored(x)
        result, node = self.tape.elementwise(op, a)
        direct = {
            Op.TANH: (Op.TANH_SLOPE, node.out, 1.0),
            Op.SIGMOID: (Op.SIGMOID_SLOPE, node.out, 1.0),
            Op.RELU: (Op.MASK, node.out, 1.0),
            Op.ABS: (Op.SIGNED, node.a, 1.0),
            Op.EXP: (Op.PRODUCT, node.out, 1.0),
            Op.LOG: (Op.QUOTIENT, node.a, 1.0),
            Op.SQRT: (Op.QUOTIENT, node.out, 0.5),
            Op.GELU: (Op.GELU_SLOPE, node.a, 1.0),
        }
        if op in direct:
            node.partials.append(Partial(node.a, *direct[op]))
            return result
        # These slopes are recorded with the result; assembly drops them if no gradient needs them.
        record = self.tape.elementwise
        slopes: dict[Op, Callable[[], tuple[Value, float]]] = {
            Op.SIN: lambda: (record(Op.COS, a)[0], 1.0),
            Op.COS: lambda: (record(Op.SIN, a)[0], -1.0),
            Op.SINH: lambda: (record(Op.COSH, a)[0], 1.0),
            Op.COSH: lambda: (record(Op.SINH, a)[0], 1.0),
            Op.EXPM1: lambda: (record(Op.AFFINE, result, None, 1.0, 1.0)[0], 1.0),
            Op.LOG1P: lambda: (record(Op.AFFINE, a, None, 1.0, 1.0)[0], 1.0),
            Op.ERF: lambda: (record(Op.EXP, record(Op.PRODUCT, a, a, -1.0)[0])[0], 2 / math.sqrt(math.pi)),
        }
        slope, factor = slopes[op]()
        other = self.tape.in_long_runs(slope, node.inner)
        node.partials.append(Partial(node.a, Op.QUOTIENT if op == Op.LOG1P else Op.PRODUCT, other, factor))
        return result

    def with_slopes(self, result: Real, *slopes: Slope) -> Value:
        """`result`, with these slopes in place of those of the operations that gave it."""
        value, partials = self.value(result), []
        shape, inner = shape_of(value), inner_axis(value.addresses)
        for operand, op, slope in slopes:
            if isinstance(operand, Value | Shared):
                target, other = self.value(operand, shape, inner), self.stored(self.value(slope, shape, inner))
                rows = (self.tape.in_long_runs(x, inner) for x in (target, other))
                partials.append(Partial(next(rows), op, next(rows), target.scale))
        copy, node = self.tape.elementwise(Op.AFFINE, value, None, value.scale, -0.0)
        node.partials += partials
        return copy

    def truth(self, x: Real) -> Real:
        return self.negation(self.compare(Op.EQUAL, x, 0.0))

    def power(self, x: Real, exponent: Real) -> Real:
        if (number := as_number(exponent)) is None:
            raise Unsupported("a power whose exponent is not one constant")
        if number == 0:
            return 1.0
        if number in range(1, LONGEST_PRODUCT + 1):
            return x if number == 1 else self.multiply(x, self.power(x, number - 1))
        if number == 0.5:
            return self.function(Op.SQRT, x)
        slope = self.scaled(self._bare_power(x, number - 1), number)
        return self.with_slopes(self._bare_power(x, number), (x, Op.PRODUCT, slope))

    def _bare_power(self, x: Real, exponent: float) -> Real:
        if exponent in (-0.5, -1, -2):
            return self.divide(1.0, self.power(x, -exponent))
        if exponent == 0.5:
            return self.power(x, exponent)
        return self.tape.elementwise(Op.POWER, self.stored(x), None, 1.0, exponent)[0]

    def rsqrt(self, x: Real) -> Real:
        result = self._bare_power(x, -0.5)
        return self.with_slopes(result, (x, Op.PRODUCT, self.scaled(self.power(result, 3), -0.5)))

    def maximum(self, x: Real, y: Real) -> Real:
        """At a tie each gets half of the gradient, and beside a NaN both get all of it."""
        tie = self.compare(Op.EQUAL, x, y)
        shares = [self.add(self.negation(self.compare(Op.LESS, *pair)), tie, -0.5) for pair in ((x, y), (y, x))]
        return self.with_slopes(self.compare(Op.MAXIMUM, x, y), (x, Op.GATE, shares[0]), (y, Op.GATE, shares[1]))

    def minimum(self, x: Real, y: Real) -> Real:
        return self.scaled(self.maximum(self.scaled(x, -1), self.scaled(y, -1)), -1)

    def _between(self, x: Real, low: Real | None, high: Real | None) -> Real:
        result = x if low is None else self.compare(Op.MAXIMUM, x, low)
        return result if high is None else self.minimum(result, high)

    def clamp(self, x: Real, low: Real | None = None, high: Real | None = None) -> Real:
        """Between numbers. There is no slope at a bound, or at NaN."""
        inside = self.multiply(
            *(1.0 if a is None or b is None else self.compare(Op.LESS, a, b) for a, b in ((low, x), (x, high)))
        )
        return self.with_slopes(self._between(x, low, high), (x, Op.MASK, inside))

    def clamp_by_tensors(self, x: Real, low: Real | None = None, high: Real | None = None) -> Real:
        """At a bound `x` shares the gradient with it, unless the other bound is there too."""
        if high is None:
            return x if low is None else self.maximum(x, low)
        if low is None:
            return self.minimum(x, high)
        below, above = self.compare(Op.LESS, x, low), self.compare(Op.LESS, high, x)
        is_open, is_ordered = self.compare(Op.LESS, low, high), self.compare(Op.LESS_EQUAL, low, high)
        at_low, at_high = (self.multiply(is_open, self.compare(Op.EQUAL, x, bound)) for bound in (low, high))
        inside = self.multiply(self.negation(below), self.negation(above))
        to_x = self.add(inside, self.add(at_low, at_high), -0.5)
        to_low = self.add(self.multiply(below, is_ordered), at_low, 0.5)
        to_high = self.add(self.add(self.multiply(above, is_ordered), self.compare(Op.LESS, high, low)), at_high, 0.5)
        shares = zip((x, low, high), (to_x, to_low, to_high), strict=True)
        return self.with_slopes(self._between(x, low, high), *((part, Op.GATE, share) for part, share in shares))

    def softplus(self, x: Real, beta: float = 1.0, threshold: float = 20.0) -> Real:
        sharpened = self.stored(self.scaled(x, beta))
        linear, growth = self.compare(Op.LESS, threshold, sharpened), self.function(Op.EXP, sharpened)
        result = self.where(linear, x, self.divide(self.function(Op.LOG1P, growth), beta))
        return self.with_slopes(
            result, (x, Op.PRODUCT, self.where(linear, 1.0, self.divide(growth, self.add(growth, 1.0))))
        )

    def elu(self, x: Real, alpha: float = 1.0, scale: float = 1.0, input_scale: float = 1.0) -> Real:
        linear, inner = self.compare(Op.LESS, 0.0, x), self.stored(self.scaled(x, input_scale))
        result = self.where(linear, self.scaled(x, scale), self.scaled(self.function(Op.EXPM1, inner), alpha * scale))
        slope = self.where(linear, scale, self.scaled(self.function(Op.EXP, inner), alpha * scale * input_scale))
        return self.with_slopes(result, (x, Op.PRODUCT, slope))

    def gelu(self, x: Real, approximate: str = "none") -> Real:
        if approximate == "none" and self.dtype == torch.float32:
            return self.function(Op.GELU, x)
        if approximate == "tanh":
            inner = self.add(x, self.power(x, 3), 0.044715)
            step = self.function(Op.TANH, self.scaled(inner, math.sqrt(2 / math.pi)))
        else:
            step = self.function(Op.ERF, self.scaled(x, math.sqrt(0.5)))
        return self.multiply(self.scaled(x, 0.5), self.add(step, 1.0))

    def lerp(self, start: Real, end: Real, weight: Real) -> Real:
        """From the nearer end, so that both are met exactly."""
        rise, rest = self.add(end, start, -1.0), self.add(1.0, weight, -1.0)
        near_start = self.compare(Op.LESS, self.function(Op.ABS, weight), 0.5)
        result = self.where(
            near_start, self.add(start, self.multiply(weight, rise)), self.add(end, self.multiply(rest, rise), -1.0)
        )
        return self.with_slopes(
            result, (start, Op.PRODUCT, rest), (end, Op.PRODUCT, weight), (weight, Op.PRODUCT, rise)
        )
