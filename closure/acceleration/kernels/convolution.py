"""Register-blocked correlation. With the right table it is a convolution, its transpose or a matrix product."""

from typing import Any

import numpy as np

from closure.acceleration.kernels.vectors import (
    full_like,
    inlined,
    keep_first,
    kernel,
    load,
    shifted,
    size,
    store,
    store_first,
    total,
)

# The weight gradient keeps a block of 2 rows by this many taps in registers.
TAPS = 5
# Long rows are taken in pieces of about so many numbers, so that all their channels stay in cache.
PIECE = 1024


@inlined
def _put(out: Any, offset: int, value: Any, room: int, accumulate: bool) -> None:
    if accumulate:
        value = value + load(out, offset, 2)
    if room >= size(value):
        store(out, offset, value)
    elif room > 0:
        store_first(out, offset, value, room)


def _tile(rows: int, columns: int) -> Any:
    """A kernel for `rows` output rows that keeps rows * columns <= 6 double-register sums in registers."""

    @kernel
    def run(
        out: Any, pitch: int, a: Any, length: int, table: Any, pairs: int, weights: Any, stride: int,
        bias: Any, has_bias: bool, accumulate: bool,
    ) -> None:  # fmt: skip
        like = load(a, 0, 2)
        step = size(like)

        def start(index: int) -> Any:
            return full_like(like, bias[index // columns] if has_bias and index < rows * columns else 0)

        for i in range(0, length, columns * step):

            def term(index: int, source: Any, weight: Any) -> Any:
                return weight[index // columns * stride] * load(source, index % columns * step, 2)

            def finish(index: int, value: Any, i: int) -> None:
                if index < rows * columns:
                    column = i + index % columns * step
                    _put(out, index // columns * pitch + column, value, length - column, accumulate)

            s0, s1, s2, s3, s4, s5 = start(0), start(1), start(2), start(3), start(4), start(5)
            for pair in range(pairs):
                source, weight = shifted(a, i + table[2 * pair]), shifted(weights, table[2 * pair + 1])
                s0, s1 = s0 + term(0, source, weight), s1 + term(1, source, weight)
                s2, s3 = s2 + term(2, source, weight), s3 + term(3, source, weight)
                if rows * columns == 6:
                    s4, s5 = s4 + term(4, source, weight), s5 + term(5, source, weight)
            finish(0, s0, i)
            finish(1, s1, i)
            finish(2, s2, i)
            finish(3, s3, i)
            finish(4, s4, i)
            finish(5, s5, i)

    return run


_six_rows, _four_rows, _two_rows, _one_row = _tile(6, 1), _tile(4, 1), _tile(2, 2), _tile(1, 4)


@inlined
def _piece(length: int) -> int:
    """Equal pieces, in whole tiles."""
    return -(-length // max(1, length // PIECE) // 64) * 64


def correlate(row: Any, out: Any, a: Any, b: Any, table: Any, shared: Any) -> None:
    length, piece = np.int64(row.length), _piece(np.int64(row.length))
    for i in range(0, length, piece):
        correlate_piece(
            shifted(out, i), np.int64(row.rows), np.int64(row.pitch), shifted(a, i), min(piece, length - i), table,
            np.int64(row.entries), shared, np.int64(row.stride), np.int64(row.bias), row.accumulate != 0,
        )  # fmt: skip


@inlined
def correlate_piece(
    out: Any, rows: int, pitch: int, a: Any, length: int, table: Any, pairs: int, shared: Any, stride: int,
    bias: int, accumulate: bool,
) -> None:  # fmt: skip
    row = 0
    while row < rows:
        left = rows - row
        arguments = (
            shifted(out, row * pitch), pitch, a, length, table, pairs, shifted(shared, row * stride), stride,
            shifted(shared, bias + row), bias >= 0, accumulate,
        )  # fmt: skip
        if left >= 6 and left != 8:
            _six_rows(*arguments)
            row += 6
        elif left >= 4:
            _four_rows(*arguments)
            row += 4
        elif left >= 2:
            _two_rows(*arguments)
            row += 2
        else:
            _one_row(*arguments)
            row += 1


@inlined
def _five(sources: Any, i: int) -> Any:
    a, b, c, d, e = sources
    return load(a, i, 1), load(b, i, 1), load(c, i, 1), load(d, i, 1), load(e, i, 1)


@inlined
def _add_products(sums: Any, x: Any, y: Any) -> Any:
    return sums[0] + x[0] * y, sums[1] + x[1] * y, sums[2] + x[2] * y, sums[3] + x[3] * y, sums[4] + x[4] * y


@inlined
def _add_totals(gradient: Any, table: Any, count: int, sums: Any) -> None:
    totals = (total(sums[0]), total(sums[1]), total(sums[2]), total(sums[3]), total(sums[4]))
    for tap in range(count):
        gradient[table[2 * tap + 1]] += totals[tap]


def correlate_gradient(row: Any, out: Any, a: Any, b: Any, table: Any, gradient: Any) -> None:
    length, piece = np.int64(row.length), _piece(np.int64(row.length))
    for i in range(0, length, piece):
        gradient_of_piece(
            shifted(b, i), np.int64(row.rows), np.int64(row.pitch), shifted(a, i), min(piece, length - i), table,
            np.int64(row.entries), gradient, np.int64(row.stride), np.int64(row.bias),
        )  # fmt: skip


@kernel
def gradient_of_piece(
    cotangent: Any, rows: int, pitch: int, a: Any, length: int, table: Any, pairs: int, gradient: Any,
    stride: int, bias: int,
) -> None:  # fmt: skip
    zero = full_like(load(a, 0, 1), 0.0)
    step = size(zero)
    whole = length - length % step
    for first in range(0, pairs, TAPS):
        # A block that is not full repeats its last tap or row, and drops the result.
        taps, last = shifted(table, 2 * first), min(pairs - first, TAPS) - 1
        sources = (
            shifted(a, taps[0]),
            shifted(a, taps[2 * min(1, last)]),
            shifted(a, taps[2 * min(2, last)]),
            shifted(a, taps[2 * min(3, last)]),
            shifted(a, taps[2 * last]),
        )
        for row in range(0, rows, 2):
            upper, lower = shifted(cotangent, row * pitch), shifted(cotangent, min(row + 1, rows - 1) * pitch)
            upper_sums = lower_sums = (zero, zero, zero, zero, zero)
            for i in range(0, whole, step):
                x = _five(sources, i)
                upper_sums = _add_products(upper_sums, x, load(upper, i, 1))
                lower_sums = _add_products(lower_sums, x, load(lower, i, 1))
            if whole < length:
                n = length - whole
                p, q, r, s, t = _five(sources, whole)
                x = keep_first(p, n), keep_first(q, n), keep_first(r, n), keep_first(s, n), keep_first(t, n)
                upper_sums = _add_products(upper_sums, x, keep_first(load(upper, whole, 1), n))
                lower_sums = _add_products(lower_sums, x, keep_first(load(lower, whole, 1), n))
            _add_totals(shifted(gradient, row * stride), taps, last + 1, upper_sums)
            if row + 1 < rows:
                _add_totals(shifted(gradient, (row + 1) * stride), taps, last + 1, lower_sums)
    if bias >= 0:
        for row in range(rows):
            gradient[bias + row] += _row_sum(shifted(cotangent, row * pitch), length)


@inlined
def _row_sum(row: Any, length: int) -> Any:
    step = size(load(row, 0, 4))
    whole = length - length % step
    sums = keep_first(load(row, whole, 4), length - whole)
    for i in range(0, whole, step):
        sums = sums + load(row, i, 4)
    return total(sums)
