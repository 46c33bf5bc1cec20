"""What the kernels and plain PyTorch would need for a step, estimated from shapes alone so that runs repeat."""

import math
from dataclasses import dataclass

from closure.acceleration.addresses import SHORT_RUN
from closure.acceleration.fourier_plans import radices
from closure.acceleration.graph import Graph, Kind, Node
from closure.acceleration.kernels.vectors import REGISTER_BITS
from closure.acceleration.lowering import MOVES, runs_along_count
from closure.acceleration.routes import TooCostly

# What one group of samples touches in a step should stay in cache.
CACHE_BYTES, NARROW_BYTES = 2 * 1024**2, 64 * 1024**2
MOST_BYTES = 2 * 1024**3
# Of what is kept about each number while a program is built, and of a weight's positions.
BYTES_PER_SLOT, BYTES_PER_WEIGHT = 20, 40
# Nanoseconds for four bytes, as measured on one core of an AMD EPYC.
KERNEL_SLOT_IN_CACHE, KERNEL_SLOT, KERNEL_PRODUCT = 0.07, 0.12, 0.025
PLAIN_ENTRY, PLAIN_BUTTERFLY, PLAIN_PRODUCT, PLAIN_CONVOLUTION = 0.3, 0.1, 0.025, 0.05
# Nanoseconds of Python for each operation, and for each turn of the loop.
PLAIN_CALL, PLAIN_STEP = 7000.0, 40_000.0
# The estimates are good to about this factor, and the kernels gain more from threads than PyTorch does.
UNCERTAINTY = 1.5


def count_lanes(batch: int, slots: int, itemsize: int, is_narrow: bool, transposes: bool = False) -> int:
    """For an even number of groups, of as many samples as fit in a register and in cache.

    A program that `is_narrow` transforms too few lines to fill a register, and needs its lanes more than the cache.
    One that `transposes` takes one lane in place of less than half a register. The choice ignores the number of
    threads, so that results do not depend on it.
    """
    room = NARROW_BYTES if is_narrow else CACHE_BYTES
    most = min(REGISTER_BITS // 8 // itemsize, max(1, room // (max(1, slots) * itemsize)))
    most = 2 ** int(math.log2(most))
    lanes = math.ceil(batch / (2 * math.ceil(batch / (2 * most))))
    return lanes if lanes * itemsize * 16 >= REGISTER_BITS or not transposes else 1


@dataclass
class _Work:
    """Of one operation on one sample. Each of the kernels' `products` is a matrix of so many entries and columns."""

    node: Node
    slots: int
    products: list[tuple[int, int]]
    plain_nanoseconds: float

    def kernel_nanoseconds(self, lanes: int, itemsize: int, in_cache: bool) -> float:
        """The kernels' narrowest tile is two registers wide, however few columns there are."""
        tile = 2 * REGISTER_BITS // 8 // itemsize
        padded = sum(entries * math.ceil(columns * lanes / tile) * tile / lanes for entries, columns in self.products)
        return (KERNEL_SLOT_IN_CACHE if in_cache else KERNEL_SLOT) * self.slots + KERNEL_PRODUCT * padded


def require_affordable(graph: Graph, batch: int, itemsize: int) -> None:
    """`graph` is of one sample."""
    works = [_work(node) for node in graph.nodes if node.kind == Kind.PER_SAMPLE and node.function]
    if not works:
        return
    slots = sum(work.slots for work in works)
    is_narrow = any(x.node.name.startswith("_fft") and math.prod(x.node.shape[:-1]) < SHORT_RUN for x in works)
    lanes = count_lanes(batch, slots // 4, itemsize, is_narrow)  # most slots are used again
    weights = sum(math.prod(node.shape) for node in graph.nodes if node.kind != Kind.PER_SAMPLE and not node.function)
    gradients = weights * itemsize * math.ceil(batch / lanes) * any(node.differentiable for node in graph.results)
    if (needed := BYTES_PER_SLOT * slots + BYTES_PER_WEIGHT * weights + gradients) > MOST_BYTES:
        raise _too_costly(f"would take {needed / 1e9:.1f} GB in the kernels", max(works, key=lambda work: work.slots))
    in_cache = slots * lanes * itemsize <= CACHE_BYTES
    ours = [batch * work.kernel_nanoseconds(lanes, itemsize, in_cache) * itemsize / 4 for work in works]
    theirs = [PLAIN_CALL + batch * work.plain_nanoseconds * itemsize / 4 for work in works]
    if sum(ours) > UNCERTAINTY * (PLAIN_STEP + sum(theirs)):
        worst = max(range(len(works)), key=lambda index: ours[index] - theirs[index])
        raise _too_costly("would be slower in the kernels than in plain PyTorch", works[worst])


def _too_costly(cause: str, worst: _Work) -> TooCostly:
    node = worst.node
    lengths = _lengths(node) if node.name.startswith("_fft") else []
    factor, length = max(((factor, n) for n in lengths for factor in radices(n)), default=(0, 0))
    if factor > 16:
        cause += f", as a Fourier transform of {length} cells has the prime factor {factor}"
        return TooCostly(cause, "use a number of cells with only small factors", node.place)
    return TooCostly(cause, "use fewer cells or narrower layers", node.place)


def _work(node: Node) -> _Work:
    name, size = node.name, math.prod(node.shape) * (2 if node.dtype and node.dtype.is_complex else 1)
    given = max(math.prod(x.shape) for x in node.parents if x.kind == Kind.PER_SAMPLE)
    if name.startswith("_fft"):
        numbers, lengths = max(size, given), _lengths(node)
        # The kernels fill a register with lines, and a stage of an odd radix is a small matrix product.
        stages = [(n * max(1, r // 2), numbers // n) for n in lengths for r in radices(n)]
        # PyTorch takes a large prime factor by Bluestein's algorithm, which is several transforms.
        work = sum(math.log2(n + 1) * (8 if max(radices(n), default=1) > 50 else 1) for n in lengths)
        return _Work(node, 2 * numbers * len(lengths), stages, PLAIN_BUTTERFLY * numbers * work)
    if name in ("convolution", "mm", "addmm"):
        factors = node.args[:2] if name == "convolution" else node.args[-2:]
        entries = math.prod(min(factors, key=lambda x: x.kind).shape)
        columns = math.prod(node.shape[2:]) if name == "convolution" else node.shape[factors[0].kind < factors[1].kind]
        rate = PLAIN_CONVOLUTION if name == "convolution" else PLAIN_PRODUCT
        plain = rate * entries * columns + PLAIN_ENTRY * (size + given)
        return _Work(node, size + given, [(entries, columns)], plain)
    if name == "bmm":
        count, rows, columns = node.shape
        left, right = node.args
        if runs_along_count(node.shape):
            products = size * left.shape[-1]
            return _Work(node, size + given + products // 2, [], PLAIN_PRODUCT * products + PLAIN_ENTRY * size)
        product = (
            math.prod(min(left, right, key=lambda x: x.kind).shape[1:]),
            columns if left.kind < right.kind else rows,
        )
        return _Work(
            node, size + given, [product] * count, PLAIN_PRODUCT * count * math.prod(product) + PLAIN_ENTRY * size
        )
    if name in MOVES or name.startswith("view_as"):
        return _Work(node, 0, [], PLAIN_ENTRY * size * (name in ("cat", "stack", "roll", "flip", "index")))
    return _Work(node, max(size, given), [], PLAIN_ENTRY * max(size, given))


def _lengths(transform: Node) -> list[int]:
    return [max(transform.shape[axis], transform.parents[0].shape[axis]) for axis in transform.args[1]]
