"""SIMD vectors and raw pointers for numba, which has neither.

Left to itself, LLVM does not keep a tile of a convolution in registers. A vector here spans one or more
256-bit registers; LLVM splits it to suit the processor. Loads may run past the end of a row, so every
allocation ends in `SLACK` spare elements. Stores never do.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

REGISTER_BITS = 256
SLACK = 64

kernel: Callable[[Any], Any] = njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
inlined: Callable[[Any], Any] = njit(
    error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True
)
primitive: Callable[[Any], Any] = intrinsic(prefer_literal=True)
INT32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        self.suffix = f"v{count}f{dtype.bitwidth}"
        super().__init__(self.suffix)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def _spread(builder: Any, scalar: Any, count: int) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, count), ir.Undefined)
    first = builder.insert_element(blank, scalar, INT32(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(INT32, count), None))


def _as_vectors(context: Any, builder: Any, values: Any, kinds: Any, vector: Vector) -> list[Any]:
    return [
        value if kind == vector else _spread(builder, context.cast(builder, value, kind, vector.dtype), vector.count)
        for value, kind in zip(values, kinds, strict=True)
    ]


def _call(builder: Any, name: str, result: Any, arguments: list[Any], **options: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, **options)


def _first_lanes(builder: Any, limit: Any, count: int) -> Any:
    positions = ir.Constant(ir.VectorType(INT32, count), list(range(count)))
    return builder.icmp_signed("<", positions, _spread(builder, builder.trunc(limit, INT32), count))


def _define_operator(symbol: Any, instruction: str) -> None:
    @type_callable(symbol)
    def result_type(_: Any) -> Any:
        return lambda a, b: next((kind for kind in (a, b) if isinstance(kind, Vector)), None)

    @lower_builtin(symbol, Vector, Vector)
    @lower_builtin(symbol, Vector, types.Number)
    @lower_builtin(symbol, types.Number, Vector)
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _as_vectors(context, builder, values, signature.args, signature.return_type)
        # "contract" allows fused multiply-adds and nothing else: NaN and infinity keep their meaning.
        return getattr(builder, instruction)(*operands, flags=["contract"])


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@primitive
def pointer(_: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return types.CPointer(array.dtype)(array), generate


@primitive
def shifted(_: Any, base: Any, offset: Any) -> Any:
    return base(base, types.int64), lambda context, builder, signature, values: builder.gep(values[0], values[1:])


@primitive
def load(_: Any, base: Any, offset: Any, registers: Any) -> Any:
    """A vector of so many registers; 0 stands for half of one."""
    bits = registers.literal_value * REGISTER_BITS or REGISTER_BITS // 2
    vector = Vector(base.dtype, bits // base.dtype.bitwidth)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(vector)
        return builder.load(builder.bitcast(builder.gep(values[0], [values[1]]), kind.as_pointer()), align=4)

    return vector(base, types.int64, registers), generate


@primitive
def store(_: Any, base: Any, offset: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target = builder.bitcast(builder.gep(values[0], [values[1]]), values[2].type.as_pointer())
        builder.store(values[2], target, align=4)

    return types.void(base, types.int64, vector), generate


@primitive
def store_first(_: Any, base: Any, offset: Any, vector: Any, limit: Any) -> Any:
    """Store only the first `limit` elements."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target = builder.bitcast(builder.gep(values[0], [values[1]]), values[2].type.as_pointer())
        arguments = [values[2], target, INT32(4), _first_lanes(builder, values[3], vector.count)]
        _call(builder, f"llvm.masked.store.{vector.suffix}.p0", ir.VoidType(), arguments)

    return types.void(base, types.int64, vector, types.int64), generate


@primitive
def keep_first(_: Any, vector: Any, limit: Any) -> Any:
    """The vector with all but its first `limit` elements set to 0."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mask = _first_lanes(builder, values[1], vector.count)
        return builder.select(mask, values[0], ir.Constant(values[0].type, None))

    return vector(vector, types.int64), generate


@primitive
def size(_: Any, vector: Any) -> Any:
    return types.int64(vector), lambda context, *_: context.get_constant(types.int64, vector.count)


@primitive
def is_single_precision(_: Any, vector: Any) -> Any:
    answer = vector.dtype == types.float32
    return types.boolean(vector), lambda context, *_: context.get_constant(types.boolean, answer)


@primitive
def full_like(_: Any, vector: Any, scalar: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_vectors(context, builder, values[1:], [scalar], vector)[0]

    return vector(vector, scalar), generate


@primitive
def total(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = values[0].type.element
        name = f"llvm.vector.reduce.fadd.{vector.suffix}"
        return _call(builder, name, element, [element(-0.0), values[0]], fastmath=["reassoc"])

    return vector.dtype(vector), generate


@primitive
def choose(_: Any, a: Any, comparison: Any, b: Any, if_true: Any, if_false: Any) -> Any:
    """Elementwise `if_true if a <comparison> b else if_false`. A comparison with NaN is false."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kinds = (a, b, if_true, if_false)
        left, right, *branches = _as_vectors(context, builder, [values[0], *values[2:]], kinds, a)
        return builder.select(builder.fcmp_ordered(comparison.literal_value, left, right), *branches)

    return a(a, comparison, b, if_true, if_false), generate


@primitive
def power_of_two(_: Any, vector: Any) -> Any:
    """2^n for whole n in the range of normal numbers, by moving n into the bits of the exponent."""
    fraction_bits, bias = (23, 127) if vector.dtype == types.float32 else (52, 1023)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats, integers = values[0].type, ir.VectorType(ir.IntType(vector.dtype.bitwidth), vector.count)
        low_bits = builder.fadd(values[0], ir.Constant(floats, [2.0**fraction_bits + bias] * vector.count))
        shift = ir.Constant(integers, [fraction_bits] * vector.count)
        return builder.bitcast(builder.shl(builder.bitcast(low_bits, integers), shift), floats)

    return vector(vector), generate


@primitive
def apply(_: Any, name: Any, vector: Any) -> Any:
    """One of LLVM's own elementwise functions."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, f"llvm.{name.literal_value}.{vector.suffix}", values[1].type, [values[1]])

    return vector(name, vector), generate
