"""Real and complex arithmetic on a tape, with the derivative of each operation."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from closure.acceleration.instructions import Op
from closure.acceleration.tape import Partial, Shared, Tape, Value, flat

# Plain numbers and tensors are constants.
Real = Value | Shared | Tensor | float


class Complex(NamedTuple):
    real: Real
    imag: Real


def shape_of(x: Real) -> tuple[int, ...]:
    tensor = x.addresses if isinstance(x, Value) else x.positions if isinstance(x, Shared) else x
    return tuple(tensor.shape) if isinstance(tensor, Tensor) else ()


def as_number(x: Real) -> float | None:
    """The value of a constant whose entries are all equal."""
    if isinstance(x, Value | Shared):
        return None
    if not isinstance(x, Tensor):
        return float(x)
    first = float(x.flatten()[0]) if x.numel() else 0.0
    return first if bool((x == first).all()) else None


def as_complex(x: Real | Complex | complex) -> Complex:
    if isinstance(x, Complex):
        return x
    if isinstance(x, complex) or (isinstance(x, Tensor) and x.is_complex()):
        return Complex(x.real, x.imag)
    return Complex(x, 0.0)


class Arithmetic:
    """Results that do not depend on an operand may come back without its shape."""

    def __init__(self, tape: Tape) -> None:
        self.tape = tape

    def value(self, x: Real, shape: Sequence[int] | None = None) -> Value:
        shape = shape_of(x) if shape is None else shape
        if isinstance(x, Value):
            return x.at(x.addresses.expand(shape))
        shared = x if isinstance(x, Shared) else self.tape.constant(torch.as_tensor(x, dtype=torch.float64))
        return self.tape.load(shared._replace(positions=shared.positions.expand(shape)), shared is not x)

    def stored(self, x: Real, shape: Sequence[int] | None = None) -> Value:
        """`x` with no pending scale."""
        value = self.value(x, shape)
        return value if value.scale == 1 else self._affine(value, 0.0)

    def _pair(self, x: Real, y: Real) -> tuple[Value, Value]:
        shape = np.broadcast_shapes(shape_of(x), shape_of(y))
        return self.value(x, shape), self.value(y, shape)

    def _affine(self, x: Value, offset: float) -> Value:
        result, node = self.tape.elementwise(Op.AFFINE, x, None, x.scale, offset)
        node.partials.append(Partial(node.a, Op.AFFINE, None, x.scale))
        return result

    def scaled(self, x: Real, factor: float) -> Real:
        if isinstance(x, Value | Shared):
            value = self.value(x)
            return Value(value.addresses, value.scale * factor)
        return x * factor

    def add(self, x: Real, y: Real, alpha: float = 1.0) -> Real:
        y = self.scaled(y, alpha)
        for one, other in ((x, y), (y, x)):
            if (number := as_number(other)) is not None:
                return self._affine(self.value(one), number) if number else one
        a, b = self._pair(x, y)
        result, node = self.tape.elementwise(Op.COMBINE, a, b, a.scale, b.scale)
        assert node.b is not None
        node.partials += [Partial(node.a, Op.AFFINE, None, a.scale), Partial(node.b, Op.AFFINE, None, b.scale)]
        return result

    def multiply(self, x: Real, y: Real) -> Real:
        for one, other in ((x, y), (y, x)):
            if (number := as_number(other)) is not None:
                return self.scaled(one, number) if number else 0.0
        a, b = self._pair(x, y)
        scale = a.scale * b.scale
        result, node = self.tape.elementwise(Op.PRODUCT, a, a if x is y else b, scale)
        assert node.b is not None
        if x is y:
            node.partials.append(Partial(node.a, Op.PRODUCT, node.a, 2 * scale))
        else:
            node.partials += [Partial(node.a, Op.PRODUCT, node.b, scale), Partial(node.b, Op.PRODUCT, node.a, scale)]
        return result

    def divide(self, x: Real, y: Real) -> Real:
        if number := as_number(y):
            return self.scaled(x, 1 / number)
        a, b = self._pair(x, y)
        scale = a.scale / b.scale
        result, node = self.tape.elementwise(Op.QUOTIENT, a, b, scale)
        slope, _ = self.tape.elementwise(Op.QUOTIENT, result, b, -1.0)
        assert node.b is not None
        node.partials += [
            Partial(node.a, Op.QUOTIENT, node.b, scale),
            Partial(node.b, Op.PRODUCT, flat(slope.addresses)),
        ]
        return result

    def compare(self, op: Op, x: Real, y: Real) -> Value:
        """1 where the comparison holds and 0 elsewhere."""
        a, b = self._pair(x, y)
        return self.tape.elementwise(op, self.stored(a), self.stored(b))[0]

    def negation(self, condition: Real) -> Real:
        return self.add(1.0, condition, -1.0)

    def mask(self, x: Real, condition: Real) -> Real:
        if as_number(x) == 0:
            return 0.0
        a, b = self._pair(x, condition)
        result, node = self.tape.elementwise(Op.MASK, a, b, a.scale)
        node.partials.append(Partial(node.a, Op.MASK, node.b, a.scale))
        return result

    def where(self, condition: Real, x: Real, y: Real) -> Real:
        return self.add(self.mask(x, condition), self.mask(y, self.negation(condition)))

    def maximum(self, x: Real, y: Real) -> Real:
        # Negated comparisons are true for NaN, which therefore survives.
        keep_x = self.negation(self.compare(Op.LESS, x, y))
        return self.add(self.mask(x, keep_x), self.mask(y, self.negation(self.compare(Op.LESS_EQUAL, y, x))))

    def minimum(self, x: Real, y: Real) -> Real:
        return self.scaled(self.maximum(self.scaled(x, -1), self.scaled(y, -1)), -1)

    def detach(self, x: Real) -> Real:
        value = self.value(x)
        return self.tape.elementwise(Op.AFFINE, value, None, value.scale)[0]

    def power(self, x: Real, exponent: float) -> Real:
        if exponent == 0:
            return 1.0
        if exponent < 0 and exponent == int(exponent):
            return self.divide(1.0, self.power(x, -exponent))
        if exponent == int(exponent):
            return x if exponent == 1 else self.multiply(x, self.power(x, exponent - 1))
        return self.function(Op.POWER, x, exponent)

    def function(self, op: Op, x: Real, exponent: float = 0.0) -> Value:
        a = self.stored(x)
        result, node = self.tape.elementwise(op, a, None, 1.0, exponent)
        direct = {
            Op.TANH: (Op.TANH_SLOPE, node.out, 1.0),
            Op.RELU: (Op.MASK, node.out, 1.0),
            Op.ABS: (Op.SIGNED, node.a, 1.0),
            Op.EXP: (Op.PRODUCT, node.out, 1.0),
            Op.LOG: (Op.QUOTIENT, node.a, 1.0),
            Op.SQRT: (Op.QUOTIENT, node.out, 0.5),
        }
        if op in direct:
            node.partials.append(Partial(node.a, *direct[op]))
            return result
        # These slopes are recorded with the result; assembly drops them if no gradient needs them.
        record = self.tape.elementwise
        slopes: dict[Op, Callable[[], tuple[Value, float]]] = {
            Op.SIN: lambda: (record(Op.COS, a)[0], 1.0),
            Op.COS: lambda: (record(Op.SIN, a)[0], -1.0),
            Op.POWER: lambda: (record(Op.POWER, a, None, 1.0, exponent - 1)[0], exponent),
            Op.ERF: lambda: (record(Op.EXP, record(Op.PRODUCT, a, a, -1.0)[0])[0], 2 / math.sqrt(math.pi)),
        }
        slope, factor = slopes[op]()
        node.partials.append(Partial(node.a, Op.PRODUCT, flat(slope.addresses), factor))
        return result

    def rearrange(self, move: Callable[..., Tensor], *parts: Real) -> Value:
        """The result of `move`, which must only select and rearrange the entries of its arguments."""
        values = [self.value(part) for part in parts]
        if len({value.scale for value in values}) > 1:
            values = [self.stored(value) for value in values]
        return values[0].at(move(*(value.addresses for value in values)))

    def complex_add(self, x: Complex, y: Complex, alpha: float = 1.0) -> Complex:
        return Complex(self.add(x.real, y.real, alpha), self.add(x.imag, y.imag, alpha))

    def complex_multiply(self, x: Complex, y: Complex) -> Complex:
        return Complex(
            self.add(self.multiply(x.real, y.real), self.multiply(x.imag, y.imag), -1.0),
            self.add(self.multiply(x.real, y.imag), self.multiply(x.imag, y.real)),
        )

    def complex_divide(self, x: Complex, y: Complex) -> Complex:
        if as_number(y.imag) != 0:
            conjugate = Complex(y.real, self.scaled(y.imag, -1))
            x, y = self.complex_multiply(x, conjugate), self.complex_multiply(y, conjugate)
        return Complex(*(0.0 if as_number(part) == 0 else self.divide(part, y.real) for part in x))
