"""Rewrites ATen operations on one sample as operations on a tape."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor

from closure.acceleration.addresses import SHORT_RUN, inner_axis
from closure.acceleration.arithmetic import Complex, Real, as_complex, shape_of
from closure.acceleration.fourier import Fourier
from closure.acceleration.graph import Node, aten, instances, substitute
from closure.acceleration.instructions import Op
from closure.acceleration.routes import Unsupported
from closure.acceleration.tape import Shared, Value

# Running one of these on tensors of addresses gives the addresses of its result.
MOVES = {
    "cat", "expand", "flip", "index", "index_select", "permute", "repeat", "reshape", "roll", "select",
    "select_scatter", "slice", "slice_scatter", "stack", "t", "transpose", "unfold", "reflection_pad1d",
    "replication_pad1d", "reflection_pad2d", "replication_pad2d",
}  # fmt: skip
# Each entry of the result is one of an operand, so these are exact in any dtype that holds their operands.
SELECTIONS = MOVES | {"where", "masked_fill", "constant_pad_nd", "detach", "_to_copy"}
COMPARISONS = {"lt", "le", "gt", "ge", "eq", "ne", "isnan"}
LOGIC = {f"{kind}_{name}" for kind in ("logical", "bitwise") for name in ("and", "or", "xor", "not")}
FUNCTIONS = {op.name.lower(): op for op in Op if Op.ABS <= op <= Op.ERF}
# A longer sum is taken in stages, so that its rounding grows only with the logarithm of its length.
TERMS_AT_ONCE = 16

Operand = Value | Shared | Complex | Tensor


class Lowering(Fourier):
    """A rule takes the arguments of its operation, and no others, so that none can be ignored."""

    def lower(self, node: Node, value_of: Callable[[Node], Any]) -> Any:
        name, (args, kwargs) = node.name, node.arguments(value_of)
        operands = instances((args, tuple(kwargs.values())), Operand)
        if all(isinstance(x, Tensor) for x in operands):
            return node.function(*args, **kwargs)
        is_complex = any(x.dtype is not None and x.dtype.is_complex for x in (node, *node.parents))
        rule = (self._complex_rules if is_complex else self._real_rules).get(name)
        if rule is None and name not in MOVES:
            raise Unsupported(name + " of complex numbers" * is_complex)
        self._require_exact_dtypes(node)
        if rule is None:
            return self._rearranged(node, args, kwargs)
        if name == "_to_copy" and node.dtype == torch.bool:
            rule = partial(self._cast, truth=True)
        options = {key: value for key, value in kwargs.items() if value is not None}
        try:
            result = rule(*args, **options)
        except TypeError as error:
            raise Unsupported(f"{name} with {', '.join(options) or 'these arguments'}") from error
        if isinstance(result, Complex):
            return Complex(*(self._shaped(part, node) for part in result))
        return self._shaped(result, node)

    def _clamp(self, x: Real, low: Real | None = None, high: Real | None = None) -> Real:
        is_by_numbers = all(isinstance(bound, int | float | None) for bound in (low, high))
        return (self.clamp if is_by_numbers else self.clamp_by_tensors)(x, low, high)

    def _require_exact_dtypes(self, node: Node) -> None:
        """The kernels compute in one dtype, and keep truth values as 0 and 1 in it."""
        own, name = (self.dtype, self.dtype.to_complex()), node.name
        given = {x.dtype for x in (node.parents[:1] if name.startswith("index") else node.parents)}
        if node.dtype in own:
            exact = True  # an operand of another dtype is a constant, or was checked when it was made
        elif node.dtype == torch.bool and name in COMPARISONS:
            wider = any(x.shape and not _holds(self.dtype, x.dtype) for x in node.parents)
            exact = (self.dtype in given or given == {torch.bool}) and not wider
        elif node.dtype == torch.bool and name in {"_to_copy", *LOGIC}:
            exact = True
        else:
            exact = name in SELECTIONS and given <= {node.dtype, torch.bool} and _holds(self.dtype, node.dtype)
            exact &= node.dtype == torch.bool or name not in ("masked_fill", "constant_pad_nd")  # they round a number
        if not exact:
            dtypes = " and ".join(sorted(str(x) for x in {node.dtype, *given} - {*own}))
            raise Unsupported(f"{'a cast' if name == '_to_copy' else name} with {dtypes} in a run in {self.dtype}")

    def _shaped(self, x: Real, node: Node) -> Real:
        if isinstance(x, Value | Shared):
            value = self.value(x)
            if value.addresses.numel() == math.prod(node.shape):
                return value.at(value.addresses.reshape(node.shape))
            return self.value(value, node.shape)
        return torch.as_tensor(x, dtype=node.dtype.to_real()).expand(node.shape)

    @cached_property
    def _real_rules(self) -> dict[str, Callable[..., Any]]:
        less, less_equal, equal = (partial(self.compare, op) for op in (Op.LESS, Op.LESS_EQUAL, Op.EQUAL))
        logic: dict[str, Callable[..., Real]] = {
            "and": lambda x, y: self.mask(self.truth(x), y),
            "or": lambda x, y: self.compare(Op.MAXIMUM, self.truth(x), self.truth(y)),
            "xor": lambda x, y: self.negation(equal(self.truth(x), self.truth(y))),
            "not": lambda x: equal(x, 0.0),
        }
        return {
            **{name: partial(self.function, op) for name, op in FUNCTIONS.items()},
            **{name: logic[name.partition("_")[2]] for name in LOGIC},
            "add": self.add,
            "sub": lambda x, y, alpha=1: self.add(x, y, -alpha),
            "rsub": lambda x, y, alpha=1: self.add(y, x, -alpha),
            "neg": lambda x: self.scaled(x, -1),
            "_neg_view": lambda x: self.scaled(x, -1),
            "mul": self.multiply,
            "div": self.divide,
            "reciprocal": lambda x: self.divide(1.0, x),
            "addcmul": lambda x, y, z, value=1: self.add(x, self.multiply(self.scaled(y, value), z)),
            "addcdiv": lambda x, y, z, value=1: self.add(x, self.divide(self.scaled(y, value), z)),
            "lerp": self.lerp,
            "pow": self.power,
            "rsqrt": self.rsqrt,
            "lt": less,
            "le": less_equal,
            "gt": lambda x, y: less(y, x),
            "ge": lambda x, y: less_equal(y, x),
            "eq": equal,
            "ne": lambda x, y: self.negation(equal(x, y)),
            "isnan": lambda x: self.negation(equal(x, x)),
            "sign": lambda x: self.add(less(0.0, x), less(x, 0.0), -1),
            "where": self.where,
            "masked_fill": lambda x, condition, fill: self.where(condition, fill, x),
            "maximum": self.maximum,
            "minimum": self.minimum,
            "clamp": self._clamp,
            "clamp_min": lambda x, low: self._clamp(x, low, None),
            "clamp_max": lambda x, high: self._clamp(x, None, high),
            "hardtanh": lambda x, low=-1.0, high=1.0: self.clamp(x, low, high),
            "leaky_relu": lambda x, slope=0.01: self.where(less(0.0, x), x, self.scaled(x, slope)),
            "elu": self.elu,
            "gelu": self.gelu,
            "silu": lambda x: self.multiply(x, self.function(Op.SIGMOID, x)),
            "softplus": self.softplus,
            "detach": self.detach,
            "_to_copy": self._cast,
            "sum": self._sum,
            "mean": partial(self._sum, mean=True),
            "constant_pad_nd": self._constant_pad,
            "convolution": self._convolution,
            "mm": self._matrix_product,
            "bmm": self._matrix_products,
            "addmm": lambda bias, x, y: self.add(self._matrix_product(x, y), bias),
        }

    @cached_property
    def _complex_rules(self) -> dict[str, Callable[..., Any]]:
        def binary(rule: Callable[..., Complex]) -> Callable[..., Complex]:
            return lambda x, y, *rest, **options: rule(as_complex(x), as_complex(y), *rest, **options)

        def by_parts(rule: Callable[..., Real]) -> Callable[..., Complex]:
            return lambda x, *rest, **options: Complex(*(rule(part, *rest, **options) for part in self.whole(x)))

        return {
            "add": binary(lambda x, y, alpha=1: self.complex_add(x, y, float(alpha))),
            "sub": binary(lambda x, y, alpha=1: self.complex_add(x, y, -float(alpha))),
            "rsub": binary(lambda x, y, alpha=1: self.complex_add(y, x, -float(alpha))),
            "neg": lambda x: self.complex_multiply(x, as_complex(-1.0)),
            "mul": binary(self.complex_multiply),
            "div": binary(self.complex_divide),
            "addcmul": lambda x, y, z, value=1: self.complex_add(
                as_complex(x), self.complex_multiply(as_complex(y), as_complex(z)), float(value)
            ),
            "sum": by_parts(self._sum),
            "mean": by_parts(partial(self._sum, mean=True)),
            "where": lambda condition, x, y: Complex(
                *map(partial(self.where, condition), as_complex(x), as_complex(y), strict=True)
            ),
            "reciprocal": lambda x: self.complex_divide(as_complex(1.0), x),
            "detach": lambda x: Complex(*map(self.detach, x)),
            **dict.fromkeys(("_conj", "_conj_physical"), lambda x: Complex(x.real, self.scaled(x.imag, -1))),
            "constant_pad_nd": lambda x, widths, fill=0: Complex(
                self._constant_pad(x.real, widths, fill.real), self._constant_pad(x.imag, widths, fill.imag)
            ),
            "view_as_real": lambda x: self.rearrange(lambda *parts: torch.stack(parts, -1), *self.whole(x)),
            "view_as_complex": lambda x: Complex(*(self.rearrange(itemgetter((..., i)), x) for i in (0, 1))),
            "complex": Complex,
            "_to_copy": self._complex_cast,
            "bmm": binary(self._complex_products),
            "_fft_r2c": self.from_real,
            "_fft_c2c": self.of_complex,
            "_fft_c2r": self.to_real,
        }

    def _cast(
        self, x: Real, *, truth: bool = False, dtype: Any = None, layout: Any = torch.strided, device: Any = "cpu",
        pin_memory: bool = False, non_blocking: bool = False, memory_format: Any = None,
    ) -> Real:  # fmt: skip
        """The dtype is checked by the caller, and how memory is kept changes no number."""
        if layout != torch.strided or torch.device(device).type != "cpu":
            raise Unsupported("a copy to another device or layout")
        return self.truth(x) if truth else x

    def _complex_cast(self, x: Real | Complex, *, dtype: Any = None, **options: Any) -> Complex:
        if dtype and not dtype.is_complex:
            raise Unsupported("a cast from complex to real numbers")
        return Complex(*(self._cast(part, **options) for part in as_complex(x)))

    def _rearranged(self, node: Node, args: Sequence[Any], kwargs: dict[str, Any]) -> Value | Complex:
        count = 1 if node.name.startswith("index") else len(args)
        moved, indices = args[:count], args[count:]
        if instances(indices, Value | Shared):
            raise Unsupported("indices that depend on the state or the weights")
        data = instances(moved, Operand)

        def move(*parts: Tensor) -> Any:
            remaining = iter(parts)
            return node.function(*substitute(moved, Operand, lambda _: next(remaining)), *indices, **kwargs)

        if not node.dtype.is_complex:
            return self.rearrange(move, *data)
        return Complex(*(self.rearrange(move, *parts) for parts in zip(*map(self.whole, data), strict=True)))

    def _sum(
        self, x: Real, axes: Sequence[int] = (), keepdim: bool = False, *, dtype: Any = None, mean: bool = False
    ) -> Real:
        """`keepdim` and `dtype` show in the node's shape and dtype, to which the caller attends."""
        value = self.value(x)
        rank, count = value.addresses.ndim, value.addresses.numel()
        axes, inner = [axis % rank for axis in axes or range(rank)], rank + inner_axis(value.addresses)
        # Whole rows are added first, and then the entries of the one that is left.
        for step in ([axis for axis in axes if axis != inner], [axis for axis in axes if axis == inner]):
            shape = [1 if axis in step else n for axis, n in enumerate(value.addresses.shape)]
            if shape != list(value.addresses.shape):
                terms = value.addresses.movedim(step, list(range(len(step)))).flatten(0, len(step) - 1)
                while len(terms) > TERMS_AT_ONCE:
                    zeros = terms.new_full((-len(terms) % TERMS_AT_ONCE, *terms.shape[1:]), self.tape.zero)
                    terms = self.tape.sum_rows(
                        Value(torch.cat([terms, zeros]).unflatten(0, (TERMS_AT_ONCE, -1)))
                    ).addresses
                value = value.at(self.tape.sum_rows(Value(terms)).addresses.reshape(shape))
        return self.scaled(value, value.addresses.numel() / count if mean else 1)

    def _constant_pad(self, x: Real, widths: Sequence[int], fill: float = 0.0) -> Value:
        return self.rearrange(lambda a, address: aten.constant_pad_nd(a, widths, int(address)), x, fill)

    def _shared(self, weights: Real) -> Shared:
        if not isinstance(weights, Shared | Tensor):
            raise Unsupported("weights that depend on the state")
        return weights if isinstance(weights, Shared) else self.tape.coefficient(weights)

    def _convolution(self, x: Real, weights: Real, bias: Real | None, *options: Any) -> Value:
        """`decomposing` has left those of stride 1 and one group, which are not transposed."""
        axes = len(shape_of(x)) - 2
        padding, dilation = ((*option,) * (axes // len(option)) for option in options[1:3])
        widths = [width for width in padding[::-1] for _ in range(2)]
        value = self.stored(self._constant_pad(x, widths) if any(widths) else x)
        shared = self._shared(weights), None if bias is None else self._shared(bias)
        return Value(torch.stack([self.tape.correlate(Value(a), *shared, dilation).addresses for a in value.addresses]))

    def _matrix_product(self, x: Real, y: Real) -> Value:
        if isinstance(y, Value):
            positions, differentiable = self._shared(x)
            return self.tape.correlate(y, Shared(positions[..., None], differentiable))
        positions, differentiable = self._shared(y)
        product = self._matrix_product(Shared(positions.T, differentiable), self.rearrange(torch.t, x))
        return product.at(product.addresses.T)

    def _complex_products(self, x: Complex, y: Complex) -> Complex:
        """The parts of the state are further rows, or columns, of one real product with each part of the weights."""
        state, weights, axis = (x, y, 1) if isinstance(x.real, Value) else (y, x, 2)
        parts = self.rearrange(lambda *parts: torch.cat(parts, axis), *self.whole(state))
        products = [self._matrix_products(*((parts, z) if axis == 1 else (z, parts))) for z in weights]
        (a, b), (c, d) = ([z.at(half) for half in z.addresses.chunk(2, axis)] for z in products)
        return Complex(self.add(a, d, -1.0), self.add(b, c))

    def _matrix_products(self, x: Real, y: Real) -> Value:
        if runs_along_count(shape_of(x)):
            a, b = self.value(x, inner=-3), self.value(y, inner=-3)
            return self.value(self.scaled(self.scaled(self.tape.matrix_products(a, b), a.scale), b.scale))

        def item(z: Real, index: int) -> Real:
            if isinstance(z, Shared):
                return z._replace(positions=z.positions[index])
            return z[index] if isinstance(z, Tensor) else self.rearrange(itemgetter(index), z)

        products = (self._matrix_product(item(x, index), item(y, index)) for index in range(shape_of(x)[0]))
        return self.rearrange(lambda *parts: torch.stack(parts), *products)


def _holds(dtype: torch.dtype, other: torch.dtype) -> bool:
    """Whether PyTorch would compute with both in `dtype`."""
    return torch.promote_types(dtype, other) == dtype


def runs_along_count(factor: Sequence[int]) -> bool:
    """Whether a batch of matrix products is long enough to fill vectors, as that of a Fourier layer's modes is."""
    return factor[0] >= SHORT_RUN
