"""Real and complex arithmetic on a tape, with the derivative of each operation."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from closure.acceleration.addresses import inner_axis
from closure.acceleration.instructions import Op
from closure.acceleration.tape import Shared, Tape, Value
from closure.acceleration.tape_nodes import Partial

# Plain numbers and tensors are constants.
Real = Value | Shared | Tensor | float
# A pending scale stays within this factor of 1, so that it neither overflows nor moves stored numbers out of range.
LARGEST_SCALE = 2.0**24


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


def _is_moderate(scale: float) -> bool:
    return 1 / LARGEST_SCALE <= abs(scale) <= LARGEST_SCALE


class Arithmetic:
    """Results that do not depend on an operand may come back without its shape."""

    def __init__(self, tape: Tape, dtype: torch.dtype) -> None:
        self.tape, self.dtype = tape, dtype

    def value(self, x: Real, shape: Sequence[int] | None = None, inner: int = -1) -> Value:
        """What is not yet in the lanes is laid out along the `inner` axis."""
        shape = shape_of(x) if shape is None else shape
        if isinstance(x, Value):
            return x if x.addresses.shape == shape else x.at(x.addresses.expand(shape))
        if isinstance(x, Shared):
            return self.tape.load(x._replace(positions=x.positions.expand(shape)), inner)
        return self.tape.constant(torch.as_tensor(x, dtype=torch.float64).expand(shape), inner)

    def moved(self, x: Real, shape: Sequence[int] | None = None) -> Value:
        """For a rearrangement. Zeros all have one address, by which a Fourier transform knows to leave them out."""
        if as_number(x) == 0 and not torch.as_tensor(x).signbit().any():
            return Value(torch.tensor(self.tape.zero).expand(shape_of(x) if shape is None else shape))
        return self.value(x, shape)

    def stored(self, x: Real, shape: Sequence[int] | None = None) -> Value:
        """`x` with no pending scale."""
        value = self.value(x, shape)
        return value if value.scale == 1 else self._affine(value, -0.0)

    def _pair(self, x: Real, y: Real) -> tuple[Value, Value]:
        shape = np.broadcast_shapes(shape_of(x), shape_of(y))
        inner = inner_axis(*(z.addresses.expand(shape) for z in (x, y) if isinstance(z, Value)))
        return self.value(x, shape, inner), self.value(y, shape, inner)

    def _affine(self, x: Value, offset: float) -> Value:
        result, node = self.tape.elementwise(Op.AFFINE, x, None, x.scale, offset)
        node.partials.append(Partial(node.a, Op.AFFINE, None, x.scale))
        return result

    def scaled(self, x: Real, factor: float) -> Real:
        if not isinstance(x, Value | Shared):
            return x if factor == 1 else x * factor
        value = self.value(x)
        if _is_moderate(value.scale * factor):
            return Value(value.addresses, value.scale * factor)
        return self._affine(Value(self.stored(value).addresses, factor), -0.0)

    def add(self, x: Real, y: Real, alpha: float = 1.0) -> Real:
        # A scale that is used at once may have any size.
        y = Value(y.addresses, alpha) if isinstance(y, Value) and y.scale == 1 else self.scaled(y, alpha)
        for one, other in ((x, y), (y, x)):
            if (number := as_number(other)) is not None:
                if not isinstance(one, Value | Shared):
                    return one + number
                value = self.value(one)
                return self._affine(value, number) if number or not _is_moderate(value.scale) else value
        a, b = self._pair(x, y)
        result, node = self.tape.elementwise(Op.COMBINE, a, b, a.scale, b.scale)
        assert node.b is not None
        node.partials += [Partial(node.a, Op.AFFINE, None, a.scale), Partial(node.b, Op.AFFINE, None, b.scale)]
        return result

    def multiply(self, x: Real, y: Real) -> Real:
        for one, other in ((x, y), (y, x)):
            if (number := as_number(other)) is not None:
                return self.scaled(one, number)
        a, b = self._pair(x, y)
        if not _is_moderate(a.scale * b.scale):
            a, b = self.stored(a), self.stored(b)
        scale = a.scale * b.scale
        result, node = self.tape.elementwise(Op.PRODUCT, a, a if x is y else b, scale)
        assert node.b is not None
        if x is y:
            node.partials.append(Partial(node.a, Op.PRODUCT, node.a, 2 * scale))
        else:
            node.partials += [Partial(node.a, Op.PRODUCT, node.b, scale), Partial(node.b, Op.PRODUCT, node.a, scale)]
        return result

    def divide(self, x: Real, y: Real) -> Real:
        if (number := as_number(y)) is not None and 1e-37 < abs(number) < 1e37:  # else 1 / number is out of range
            return self.scaled(x, 1 / number)
        a, b = self._pair(x, y)
        if not _is_moderate(a.scale / b.scale):
            a, b = self.stored(a), self.stored(b)
        scale = a.scale / b.scale
        result, node = self.tape.elementwise(Op.QUOTIENT, a, b, scale)
        slope, _ = self.tape.elementwise(Op.QUOTIENT, result, b, -1.0)
        assert node.b is not None
        node.partials += [
            Partial(node.a, Op.QUOTIENT, node.b, scale),
            Partial(node.b, Op.PRODUCT, self.tape.in_long_runs(slope, node.inner)),
        ]
        return result

    def compare(self, op: Op, x: Real, y: Real) -> Value:
        """`op` with no gradient. A comparison gives 1 where it holds and 0 elsewhere."""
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

    def detach(self, x: Real) -> Real:
        value = self.value(x)
        return Value(self.tape.elementwise(Op.AFFINE, value, None, 1.0, -0.0)[0].addresses, value.scale)

    def rearrange(self, move: Callable[..., Tensor], *parts: Real) -> Value:
        """The result of `move`, which must only select and rearrange the entries of its arguments."""
        values = [self.moved(part) for part in parts]
        scales = {value.scale for value in values if len(values) == 1 or (value.addresses != self.tape.zero).any()}
        if len(scales) > 1:
            values, scales = [self.stored(value) for value in values], {1.0}
        return Value(move(*(value.addresses for value in values)), max(scales, default=1.0))

    def complex_add(self, x: Complex, y: Complex, alpha: float = 1.0) -> Complex:
        return Complex(self.add(x.real, y.real, alpha), self.add(x.imag, y.imag, alpha))

    def complex_multiply(self, x: Complex, y: Complex) -> Complex:
        def term(a: Real, of_x: Real, b: Real, of_y: Real, sign: int = 1) -> Real:
            """Skips a part that is 0, unless all of its number is: infinities then reach the other part."""
            if any(as_number(part) == 0 != as_number(other) for part, other in ((a, of_x), (b, of_y))):
                return 0.0
            a, b = (a, b) if isinstance(a, Value) else (b, a)  # whose sign costs nothing
            return self.multiply(self.scaled(a, sign), b)

        return Complex(
            self.add(term(x.real, x.imag, y.real, y.imag), term(x.imag, x.real, y.imag, y.real, -1)),
            self.add(term(x.real, x.imag, y.imag, y.real), term(x.imag, x.real, y.real, y.imag)),
        )

    def complex_divide(self, x: Complex, y: Complex) -> Complex:
        if as_number(y.imag) == 0:
            return Complex(*(0.0 if as_number(part) == 0 else self.divide(part, y.real) for part in x))
        if isinstance(y.real, Tensor | float) and isinstance(y.imag, Tensor | float):
            real, imag = (torch.as_tensor(part, dtype=torch.float64) for part in y)
            return self.complex_multiply(x, as_complex(1 / (real + 1j * imag)))
        # The square of y itself could overflow. The result does not depend on `size`, so it needs no gradient.
        size = self.compare(Op.MAXIMUM, *(self.compare(Op.ABS, part, part) for part in y))
        conjugate = Complex(self.divide(y.real, size), self.divide(self.scaled(y.imag, -1), size))
        divisor = self.complex_multiply(y, conjugate).real
        return Complex(*(self.divide(part, divisor) for part in self.complex_multiply(x, conjugate)))
