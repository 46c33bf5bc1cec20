"""Rewrites ATen operations on one sample as operations on a tape."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from closure.acceleration.arithmetic import Complex, Real, as_complex, as_number, shape_of
from closure.acceleration.fourier import Fourier
from closure.acceleration.instructions import Op
from closure.acceleration.tape import Shared, Unsupported, Value
from closure.acceleration.tracing import substitute

aten = torch.ops.aten
# Running one of these on tensors of addresses gives the addresses of its result.
MOVES = {
    "alias", "cat", "clone", "copy", "expand", "flip", "index", "index_select", "permute", "repeat", "roll",
    "select", "select_scatter", "slice", "slice_scatter", "split", "split_with_sizes", "squeeze", "stack", "t",
    "transpose", "unbind", "unfold", "unsqueeze", "view", "_unsafe_view", "reflection_pad1d", "replication_pad1d",
}  # fmt: skip
FILLS = {"zeros_like": 0, "ones_like": 1, "empty_like": 0, "new_zeros": 0, "new_ones": 1, "new_empty": 0}
FUNCTIONS = {op.name.lower(): op for op in Op if Op.ABS <= op <= Op.ERF}
# PyTorch rewrites these in terms of the operations that are handled here.
DECOMPOSED = [
    aten.addcdiv, aten.addcmul, aten.elu, aten.gelu, aten.hardtanh, aten.leaky_relu, aten.lerp, aten.silu,
    aten.softplus, aten.sinh, aten.cosh,
]  # fmt: skip


Operand = Value | Shared | Complex | Tensor


class Lowering(Fourier):
    def lower(self, target: Any, args: Sequence[Any], kwargs: dict[str, Any], example: Any) -> Any:
        """`example` describes the result: a tensor of its shape and dtype, or a list of them."""
        operands: list[Any] = []
        substitute((args, tuple(kwargs.values())), Operand, operands.append)
        if target is operator.getitem or all(isinstance(x, Tensor) for x in operands):
            return target(*args, **kwargs)
        name = target.overloadpacket.__name__
        if name in FILLS or name in ("full_like", "new_full"):
            return torch.full(example.shape, FILLS.get(name, args[-1]), dtype=example.dtype)
        if name in MOVES:
            return self._rearranged(aten.reshape if name.endswith("view") else target, args, kwargs, operands)
        if _is_index(example) and example.dtype != torch.bool:
            raise Unsupported(f"{target} with an integer result")
        is_complex = any(isinstance(x, Complex) for x in args) or getattr(example, "is_complex", bool)()
        rule = (self._complex_rules if is_complex else self._real_rules).get(name)
        if rule is None:
            raise Unsupported(str(target))
        result = rule(*args, **{key: value for key, value in kwargs.items() if value is not None})
        if isinstance(result, Complex):
            return Complex(*(self._shaped(part, example) for part in result))
        return self._shaped(result, example)

    def _shaped(self, x: Real, example: Tensor) -> Real:
        if isinstance(x, Value | Shared):
            value = self.value(x)
            if value.addresses.numel() == example.numel():
                return value.at(value.addresses.reshape(example.shape))
            return self.value(value, example.shape)
        return torch.as_tensor(x, dtype=example.dtype.to_real()).expand(example.shape)

    @cached_property
    def _real_rules(self) -> dict[str, Callable[..., Any]]:
        less, less_equal = partial(self.compare, Op.LESS), partial(self.compare, Op.LESS_EQUAL)
        tanh = partial(self.function, Op.TANH)
        return {
            **{name: partial(self.function, op) for name, op in FUNCTIONS.items()},
            "add": self.add,
            "sub": lambda x, y, alpha=1: self.add(x, y, -alpha),
            "rsub": lambda x, y, alpha=1: self.add(y, x, -alpha),
            "neg": lambda x: self.scaled(x, -1),
            "mul": self.multiply,
            "div": self.divide,
            "reciprocal": lambda x: self.divide(1.0, x),
            "pow": self._power,
            "sigmoid": lambda x: self.add(0.5, tanh(self.scaled(x, 0.5)), 0.5),
            "expm1": lambda x: self.add(self.function(Op.EXP, x), -1.0),
            "log1p": lambda x: self.function(Op.LOG, self.add(x, 1.0)),
            "lt": less,
            "le": less_equal,
            "gt": lambda x, y: less(y, x),
            "ge": lambda x, y: less_equal(y, x),
            "sign": lambda x: self.add(less(0.0, x), less(x, 0.0), -1),
            "where": self.where,
            "maximum": self.maximum,
            "minimum": self.minimum,
            "clamp": self._clamp,
            "clamp_min": self.maximum,
            "clamp_max": self.minimum,
            "detach": self.detach,
            "_to_copy": lambda x, **_: x,
            "sum": self._sum,
            "mean": partial(self._sum, mean=True),
            "constant_pad_nd": self._constant_pad,
            "convolution": self._convolution,
            "mm": self._matrix_product,
            "addmm": lambda bias, x, y: self.add(self._matrix_product(x, y), bias),
        }

    @cached_property
    def _complex_rules(self) -> dict[str, Callable[..., Any]]:
        def binary(rule: Callable[..., Complex]) -> Callable[..., Complex]:
            return lambda x, y, *rest, **options: rule(as_complex(x), as_complex(y), *rest, **options)

        return {
            "add": binary(self.complex_add),
            "sub": binary(lambda x, y, alpha=1: self.complex_add(x, y, -alpha)),
            "rsub": binary(lambda x, y, alpha=1: self.complex_add(y, x, -alpha)),
            "neg": lambda x: self.complex_multiply(x, as_complex(-1.0)),
            "mul": binary(self.complex_multiply),
            "div": binary(self.complex_divide),
            "reciprocal": lambda x: self.complex_divide(as_complex(1.0), x),
            "detach": lambda x: Complex(*map(self.detach, x)),
            "_fft_r2c": self._rfft,
            "_fft_c2r": self._irfft,
        }

    def _rearranged(self, target: Any, args: Sequence[Any], kwargs: dict[str, Any], operands: list[Any]) -> Any:
        data = [x for x in operands if not _is_index(x)]

        def move(*parts: Tensor) -> Any:
            remaining = iter(parts)
            return target(*substitute(args, Operand, lambda x: x if _is_index(x) else next(remaining)), **kwargs)

        def apply(parts: Sequence[Real]) -> Any:
            result = self.rearrange(move, *parts)
            several = isinstance(result.addresses, list | tuple)
            return [result.at(piece) for piece in result.addresses] if several else result

        if not any(isinstance(x, Complex) for x in data):
            return apply(data)
        pairs = [as_complex(x) for x in data]
        real = apply([x.real for x in pairs])
        imag = apply([self.value(x.imag, shape_of(x.real)) for x in pairs])
        return [*map(Complex, real, imag)] if isinstance(real, list) else Complex(real, imag)

    def _power(self, x: Real, exponent: Real) -> Real:
        if (number := as_number(exponent)) is None:
            raise Unsupported("a power whose exponent is not one constant")
        return self.power(x, number)

    def _clamp(self, x: Real, low: Real | None = None, high: Real | None = None) -> Real:
        x = x if low is None else self.maximum(x, low)
        return x if high is None else self.minimum(x, high)

    def _sum(self, x: Real, axes: Sequence[int] = (), keepdim: bool = False, mean: bool = False) -> Real:
        value = self.value(x)
        axes = tuple(axes or range(value.addresses.ndim))
        terms = value.addresses.movedim(axes, tuple(range(len(axes)))).flatten(0, len(axes) - 1)
        return self.scaled(self.tape.sum_rows(value.at(terms)), 1 / len(terms) if mean else 1)

    def _constant_pad(self, x: Real, widths: Sequence[int], fill: float = 0.0) -> Value:
        return self.rearrange(lambda a, address: aten.constant_pad_nd(a, widths, int(address)), x, fill)

    def _shared(self, weights: Real) -> Shared:
        if isinstance(weights, Value | float):
            raise Unsupported("weights that depend on the state")
        return weights if isinstance(weights, Shared) else self.tape.constant(weights)

    def _convolution(self, x: Real, weights: Real, bias: Real | None, *options: Any) -> Value:
        stride, padding, dilation, transposed, _, groups = options
        if list(stride) != [1] or transposed or groups != 1 or shape_of(x)[0] != 1:
            raise Unsupported("a convolution that is strided, grouped, transposed or not one-dimensional")
        value = self.stored(self._constant_pad(x, [*padding, *padding]) if padding[0] else x)
        shared_bias = None if bias is None else self._shared(bias)
        return self.tape.correlate(value.at(value.addresses[0]), self._shared(weights), shared_bias, dilation[0])

    def _matrix_product(self, x: Real, y: Real) -> Value:
        if isinstance(y, Value):
            positions, differentiable = self._shared(x)
            return self.tape.correlate(y, Shared(positions[..., None], differentiable))
        positions, differentiable = self._shared(y)
        product = self._matrix_product(Shared(positions.T, differentiable), self.rearrange(torch.t, x))
        return product.at(product.addresses.T)

    def _rfft(self, x: Real, axes: Sequence[int], normalisation: int, onesided: bool) -> Complex:
        shape = shape_of(x)
        if not onesided or list(axes) != [len(shape) - 1]:
            raise Unsupported("a Fourier transform other than the real one along the last axis")
        modes = self.rfft(self.rearrange(_as_columns, x))
        return Complex(*(self._as_rows(part, shape[-1], normalisation) for part in modes))

    def _irfft(self, x: Complex, axes: Sequence[int], normalisation: int, n: int) -> Real:
        if list(axes) != [len(shape_of(x.real)) - 1]:
            raise Unsupported("a Fourier transform other than the real one along the last axis")
        return self._as_rows(self.irfft(self._move(x, _as_columns), n), n, normalisation)

    def _as_rows(self, x: Real, n: int, normalisation: int) -> Real:
        return self.scaled(self.rearrange(torch.t, x), (1, 1 / math.sqrt(n), 1 / n)[normalisation])


def _is_index(x: Any) -> bool:
    return isinstance(x, Tensor) and not (x.is_floating_point() or x.is_complex())


def _as_columns(addresses: Tensor) -> Tensor:
    return addresses.reshape(-1, addresses.shape[-1]).T
