"""SIMD vectors and raw pointers for numba, which has neither.

Left to itself, LLVM does not keep a tile of a convolution in registers. A vector here spans one or more
256-bit registers; LLVM splits it to suit the processor. Loads may run past the end of a row, so every
allocation ends in `SLACK` spare elements. Stores never do.
"""

import operator
from collections.abc import Callable, Sequence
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


def _shuffled(builder: Any, a: Any, b: Any, positions: Sequence[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(INT32, len(positions)), list(positions)))


def _load(builder: Any, address: Any, element: Any, count: int) -> Any:
    return builder.load(builder.bitcast(address, ir.VectorType(element, count).as_pointer()), align=4)


def _store(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=4)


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
        return _load(builder, builder.gep(values[0], [values[1]]), context.get_value_type(base.dtype), vector.count)

    return vector(base, types.int64, registers), generate


@primitive
def store(_: Any, base: Any, offset: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _store(builder, builder.gep(values[0], [values[1]]), values[2])

    return types.void(base, types.int64, vector), generate


@primitive
def store_first(_: Any, base: Any, offset: Any, vector: Any, limit: Any) -> Any:
    """Store only the first `limit` elements. A masked store is slow, so a power of two gets a narrow one."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, value = builder.gep(values[0], [values[1]]), values[2]
        masked, done = builder.append_basic_block(), builder.append_basic_block()
        choice = builder.switch(values[3], masked)
        for count in (2**power for power in range(vector.count.bit_length())):
            choice.add_case(values[3].type(count), case := builder.append_basic_block())
            builder.position_at_end(case)
            _store(builder, address, _shuffled(builder, value, value, range(count)))
            builder.branch(done)
        builder.position_at_end(masked)
        target = builder.bitcast(address, value.type.as_pointer())
        arguments = [value, target, INT32(4), _first_lanes(builder, values[3], vector.count)]
        _call(builder, f"llvm.masked.store.{vector.suffix}.p0", ir.VoidType(), arguments)
        builder.branch(done)
        builder.position_at_end(done)

    return types.void(base, types.int64, vector, types.int64), generate


@primitive
def copy(_: Any, target: Any, source: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        cgutils.raw_memcpy(builder, *values, target.dtype.bitwidth // 8)

    return types.void(target, source, types.int64), generate


@primitive
def transpose_square(_: Any, out: Any, pitch: Any, a: Any, stride: Any, accumulate: Any) -> Any:
    """out[row * pitch + i] = a[i * stride + row], over the width of a register. No shuffle crosses its halves."""
    half = REGISTER_BITS // 2 // out.dtype.bitwidth

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def at(base: Any, step: Any, row: int, column: int = 0) -> Any:
            return builder.gep(base, [builder.add(builder.mul(step, step.type(row)), step.type(column))])

        element = context.get_value_type(out.dtype)
        zipped = [i + part + side for part in (0, half) for i in range(half // 2) for side in (0, 2 * half)]
        for first in (0, half):
            halves = [_load(builder, at(values[2], values[3], i, first), element, half) for i in range(2 * half)]
            rows = [_shuffled(builder, halves[i], halves[i + half], range(2 * half)) for i in range(half)]
            for _ in range(half.bit_length() - 1):
                pairs = zip(rows, rows[half // 2 :], strict=False)
                rows = [_shuffled(builder, *two, [i + up for i in zipped]) for two in pairs for up in (0, half // 2)]
            for row, value in enumerate(rows, first):
                address = at(values[0], values[1], row)
                if accumulate.literal_value:
                    value = builder.fadd(value, _load(builder, address, element, 2 * half))
                _store(builder, address, value)

    return types.void(out, types.int64, a, types.int64, accumulate), generate


@primitive
def call_kernel(_: Any, address: Any, arguments: Any) -> Any:
    """Calls machine code that was compiled apart, with a tuple of arguments."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        given = cgutils.unpack_tuple(builder, values[1])
        function = ir.FunctionType(ir.VoidType(), [value.type for value in given])
        builder.call(builder.inttoptr(values[0], function.as_pointer()), given)

    return types.void(types.int64, arguments), generate


@primitive
def keep_first(_: Any, vector: Any, limit: Any) -> Any:
    """The vector with all but its first `limit` elements set to 0."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mask = _first_lanes(builder, values[1], vector.count)
        return builder.select(mask, values[0], ir.Constant(values[0].type, None))

    return vector(vector, types.int64), generate


@primitive
def keep_last(_: Any, vector: Any, count: Any) -> Any:
    """The vector with all but its last `count` elements set to 0."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mask = _first_lanes(builder, builder.sub(values[1].type(vector.count), values[1]), vector.count)
        return builder.select(mask, ir.Constant(values[0].type, None), values[0])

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
