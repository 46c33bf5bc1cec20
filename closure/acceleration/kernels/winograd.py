"""Winograd's method across the lines of a field, for a correlation of 3 or 5 lines and its gradient.

Six lines of the input give 4 or 2 of the output, by six correlations along single lines. That is 2 or 1.7 times fewer
multiplications. Those six are the values of a polynomial at 0, A, -A, B, -B and infinity. `Bands` gives the table.
"""

from typing import Any

import numpy as np

from closure.acceleration.kernels import convolution
from closure.acceleration.kernels.convolution import correlate_piece, gradient_of_piece
from closure.acceleration.kernels.vectors import (
    apply,
    choose,
    full_like,
    inlined,
    keep_last,
    kernel,
    load,
    shifted,
    size,
    store,
    total,
)

A, B = 2 / 3, 3 / 2  # with A B = 1; these round several times less than the usual 1 and 2
AT_A, AT_B = 1 / (2 * A**2 * (A**2 - B**2)), 1 / (2 * B**2 * (B**2 - A**2))
HEADER = 8
# All six lines round into each output, so they may be only so many times as large as the lines that it depends on.
LARGEST_CONTRAST = 256.0
_directly, _gradient_directly = kernel(convolution.correlate), kernel(convolution.correlate_gradient)


@inlined
def _store_six(out: Any, plane: int, first: Any, even_a: Any, odd_a: Any, even_b: Any, odd_b: Any, last: Any) -> None:
    for point, value in enumerate((first, even_a + odd_a, even_a - odd_a, even_b + odd_b, even_b - odd_b, last)):
        store(out, point * plane, value)


@kernel
def _from_inputs(out: Any, plane: int, a: Any, line: int) -> None:
    step = size(load(a, 0, 1))
    for start in range(0, line, step):
        i = min(start, line - step)
        x = shifted(a, i)
        d0, d1, d2 = load(x, 0, 1), load(x, line, 1), load(x, 2 * line, 1)
        d3, d4, d5 = load(x, 3 * line, 1), load(x, 4 * line, 1), load(x, 5 * line, 1)
        _store_six(
            shifted(out, i), plane, d0 + d4 - (A * A + B * B) * d2, d4 - B * B * d2, A * d3 - B * d1,
            d4 - A * A * d2, B * d3 - A * d1, d1 + d5 - (A * A + B * B) * d3,
        )  # fmt: skip


@kernel
def _to_outputs(out: Any, line: int, count: int, skipped: int, sums: Any, plane: int, bias: Any, add: bool) -> None:
    """Writes `count` lines, but for those `skipped` at the start."""
    step = size(load(sums, 0, 1))
    for start in range(0, line, step):
        i = min(start, line - step)
        m = shifted(sums, i)
        m1, m2, m3, m4 = load(m, plane, 1), load(m, 2 * plane, 1), load(m, 3 * plane, 1), load(m, 4 * plane, 1)
        even_a, odd_a, even_b, odd_b, last = m1 + m2, m1 - m2, m3 + m4, m3 - m4, load(m, 5 * plane, 1)
        second = A * odd_a + B * odd_b
        lines = (
            load(m, 0, 1) + even_a + even_b,
            second + last if count == 2 else second,
            A * A * even_a + B * B * even_b,
            A * A * A * odd_a + B * B * B * odd_b + last,
        )
        for index, value in enumerate(lines):
            if skipped <= index < count:
                at = index * line + i
                store(out, at, load(out, at, 1) + keep_last(value, step - start + i) if add else value + bias)


@kernel
def _from_cotangents(out: Any, plane: int, a: Any, line: int, count: int, skipped: int) -> None:
    """The transpose of `_to_outputs`."""
    zero = full_like(load(a, 0, 1), 0.0)
    for start in range(0, line, size(zero)):
        i = min(start, line - size(zero))
        x = shifted(a, i)
        y0, y1 = load(x, 0, 1) if skipped < 1 else zero, load(x, line, 1) if skipped < 2 else zero
        y2, y3 = load(x, 2 * line, 1) if skipped < 3 < count else zero, load(x, 3 * line, 1) if count == 4 else zero
        _store_six(
            shifted(out, i), plane, y0, y0 + A * A * y2, A * y1 + A * A * A * y3, y0 + B * B * y2,
            B * y1 + B * B * B * y3, y3 if count == 4 else y1,
        )  # fmt: skip


@inlined
def _settings(row: Any, table: Any) -> Any:
    extra = shifted(table, 2 * row.entries)
    height, inputs, pairs, line = np.int64(extra[0]), np.int64(extra[1]), np.int64(extra[2]), np.int64(extra[3])
    return height, inputs, pairs, line, np.int64(extra[4]), np.int64(extra[5]), np.int64(extra[6]), extra[7], extra


@inlined
def _whole_tiles(count: int) -> int:
    return -(-count // 16) * 16


@kernel
def _spread_inputs(row: Any, table: Any, out: Any, a: Any, first: int, count: int) -> None:
    """Of so many bands from the line `first`. The last band may overlap the one before it."""
    height, inputs, _, line, lines, _, width, offset, _ = _settings(row, table)
    for channel in range(inputs):
        for band in range(count):
            start = offset + channel * row.pitch + min(first + band * (7 - height), lines - 7 + height) * line
            _from_inputs(shifted(out, channel * width + band * line), inputs * width, shifted(a, start), line)
    zero = full_like(load(a, 0, 1), 0.0)
    for index in range(6 * inputs):  # the taps read a little further
        for i in range(count * line, width - size(zero) + 1, size(zero)):
            store(out, index * width + i, zero)


@kernel
def _is_even(row: Any, table: Any, sizes: Any, a: Any) -> bool:
    """Whether no band has a NaN, an infinity, a fill value or a patch of zeros that would reach its other outputs."""
    height, inputs, _, line, lines, _, _, offset, _ = _settings(row, table)
    zero = full_like(load(a, 0, 1), 0.0)
    step, tall, faults = size(zero), 7 - height, zero
    for channel in range(inputs):
        x = shifted(a, offset + channel * row.pitch)
        for i in range(0, (lines + height - 1) * line, 4 * step):
            value = apply("fabs", load(x, i, 4))
            store(sizes, i, value + load(sizes, i, 4) if channel else value)
    for first in range(0, lines, tall):
        for start in range(0, line, step):
            band, whole = shifted(sizes, min(first, lines - tall) * line + min(start, line - step)), zero
            for index in range(6):
                whole = whole + load(band, index * line, 1)
            for output in range(tall):
                own = zero
                for index in range(output, output + height):
                    own = own + load(band, index * line, 1)
                faults = choose(LARGEST_CONTRAST * own - whole, ">=", 0.0, faults, 1.0)
    return total(faults) == 0


def correlate(row: Any, out: Any, a: Any, workspace: Any, table: Any, shared: Any) -> None:
    if not _is_even(row, table, workspace, a):
        _directly(row, out, a, workspace, table, shared)
        return
    height, inputs, pairs, line, lines, bands, width, _, extra = _settings(row, table)
    rows, taps, tall = np.int64(row.rows), shifted(extra, HEADER), 7 - height
    positions, plane = shifted(taps, 2 * pairs), rows * pairs
    for output in range(rows):
        given = shifted(shared, output * row.stride)
        for pair in range(pairs):
            w, at = shifted(positions, pair * height), shifted(workspace, output * pairs + pair)
            w0, w1, w2 = given[w[0]], given[w[1]], given[w[2]]
            w3, w4 = (given[w[3]], given[w[4]]) if height == 5 else (type(w0)(0), type(w0)(0))
            even_a, odd_a = AT_A * (w0 + A * A * (w2 + A * A * w4)), AT_A * A * (w1 + A * A * w3)
            even_b, odd_b = AT_B * (w0 + B * B * (w2 + B * B * w4)), AT_B * B * (w1 + B * B * w3)
            at[0], at[plane], at[2 * plane] = w0, even_a + odd_a, even_a - odd_a
            at[3 * plane], at[4 * plane], at[5 * plane] = even_b + odd_b, even_b - odd_b, given[w[height - 1]]
    spread = shifted(workspace, _whole_tiles(6 * plane))
    sums = shifted(spread, 6 * inputs * width)
    for first in range(0, lines, bands * tall):
        count = min(bands, -((first - lines) // tall))
        _spread_inputs(row, table, spread, a, first, count)
        for point in range(6):
            correlate_piece(
                shifted(sums, point * rows * width), rows, width, shifted(spread, point * inputs * width),
                _whole_tiles(count * line), taps, pairs, shifted(workspace, point * plane), pairs, np.int64(-1), False,
            )  # fmt: skip
        for output in range(rows):
            bias = shared[row.bias + output] if row.bias >= 0 else type(shared[0])(0)
            for band in range(count):
                start = min(first + band * tall, lines - tall)
                _to_outputs(
                    shifted(out, output * row.pitch + start * line), line, tall, first + band * tall - start,
                    shifted(sums, output * width + band * line), rows * width, bias, row.accumulate != 0,
                )  # fmt: skip


def correlate_gradient(row: Any, workspace: Any, a: Any, cotangent: Any, table: Any, gradient: Any) -> None:
    if not _is_even(row, table, workspace, a):
        _gradient_directly(row, workspace, a, cotangent, table, gradient)
        return
    height, inputs, pairs, line, lines, bands, width, _, extra = _settings(row, table)
    rows, taps, tall = np.int64(row.rows), shifted(extra, HEADER), 7 - height
    positions, plane = shifted(taps, 2 * pairs), rows * pairs
    for i in range(6 * plane):
        workspace[i] = 0
    spread = shifted(workspace, _whole_tiles(6 * plane))
    sums = shifted(spread, 6 * inputs * width)
    for first in range(0, lines, bands * tall):
        count = min(bands, -((first - lines) // tall))
        _spread_inputs(row, table, spread, a, first, count)
        for output in range(rows):
            for band in range(count):
                start = min(first + band * tall, lines - tall)
                _from_cotangents(
                    shifted(sums, output * width + band * line), rows * width,
                    shifted(cotangent, output * row.pitch + start * line), line, tall, first + band * tall - start,
                )  # fmt: skip
        for point in range(6):
            gradient_of_piece(
                shifted(sums, point * rows * width), rows, width, shifted(spread, point * inputs * width), count * line,
                taps, pairs, shifted(workspace, point * plane), pairs, np.int64(-1),
            )  # fmt: skip
    for output in range(rows):
        wanted = shifted(gradient, output * row.stride)
        for pair in range(pairs):
            w, at = shifted(positions, pair * height), shifted(workspace, output * pairs + pair)
            a1, a2, b1, b2 = AT_A * at[plane], AT_A * at[2 * plane], AT_B * at[3 * plane], AT_B * at[4 * plane]
            for tap in range(height):
                wanted[w[tap]] += a1 + a2 + b1 + b2 + (at[0] if tap == 0 else at[5 * plane] if tap == height - 1 else 0)
                a1, a2, b1, b2 = A * a1, -A * a2, B * b1, -B * b2
    pitch, length, bias = np.int64(row.pitch), np.int64(row.length), np.int64(row.bias)
    gradient_of_piece(cotangent, rows, pitch, a, length, taps, np.int64(0), gradient, np.int64(0), bias)
