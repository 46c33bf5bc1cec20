"""Fourier transforms of lines that lie side by side, a register of them at a time, in a workspace that stays in cache.

`fourier_plans.Plan` gives the table. A complex number is a pair of vectors, and in the workspace they are adjacent.
"""

from typing import Any

import numpy as np

from closure.acceleration.kernels.vectors import (
    full_like,
    inlined,
    keep_last,
    kernel,
    load,
    shifted,
    size,
    store,
    store_first,
)

HEADER = 6  # entries of the table before the radices
HALF_ROOT = 0.5**0.5


@inlined
def _get(x: Any, at: int) -> Any:
    real = load(x, at, 1)
    return real, load(x, at + size(real), 1)


@inlined
def _set(x: Any, at: int, real: Any, imaginary: Any) -> None:
    store(x, at, real)
    store(x, at + size(real), imaginary)


@inlined
def _turned(x: Any, at: int, roots: Any, turn: int, is_turned: bool) -> Any:
    real, imaginary = _get(x, at)
    if not is_turned:
        return real, imaginary
    cosine, sine = roots[2 * turn], roots[2 * turn + 1]
    return cosine * real - sine * imaginary, cosine * imaginary + sine * real


@inlined
def _of_four(first: Any, second: Any, third: Any, fourth: Any) -> Any:
    (a, ai), (b, bi), (c, ci), (d, di) = first, second, third, fourth
    p, pi, q, qi, r, ri, s, si = a + c, ai + ci, a - c, ai - ci, b + d, bi + di, b - d, bi - di
    return (p + r, pi + ri), (q + si, qi - s), (p - r, pi - ri), (q - si, qi + s)


@inlined
def _two(x: Any, gap: int, first: Any, second: Any) -> None:
    _set(x, 0, first[0] + second[0], first[1] + second[1])
    _set(x, gap, first[0] - second[0], first[1] - second[1])


@inlined
def _first_stage(x: Any, n: int, radix: int, a: Any, table: Any, from_table: bool) -> None:
    """Of radix 4 or 8, with no twiddles. It reads the workspace `x`, or else `a` by the pairs of the table."""
    point = 2 * size(load(x, 0, 1))

    def get(index: int) -> Any:
        if from_table:
            return load(a, table[4 * index + 1], 1), load(a, table[4 * index + 3], 1)
        return _get(x, index * point)

    for i in range(0, n if radix == 4 else 0, 4):
        for k, (real, imaginary) in enumerate(_of_four(get(i), get(i + 1), get(i + 2), get(i + 3))):
            _set(x, (i + k) * point, real, imaginary)
    for i in range(0, n if radix == 8 else 0, 8):
        (p, pi), (q, qi), (r, ri), (s, si) = _of_four(get(i + 1), get(i + 3), get(i + 5), get(i + 7))
        even, first = _of_four(get(i), get(i + 2), get(i + 4), get(i + 6)), shifted(x, i * point)
        _two(first, 4 * point, even[0], (p, pi))
        _two(shifted(first, point), 4 * point, even[1], (HALF_ROOT * (q + qi), HALF_ROOT * (qi - q)))
        _two(shifted(first, 2 * point), 4 * point, even[2], (ri, -1.0 * r))
        _two(shifted(first, 3 * point), 4 * point, even[3], (HALF_ROOT * (si - s), -HALF_ROOT * (s + si)))


@inlined
def _stage_of_four(x: Any, span: int, blocks: int, roots: Any, out: Any, table: Any, to_table: bool) -> None:
    """It writes to the workspace `x`, or else to `out` by the pairs of the table."""
    point = 2 * size(load(x, 0, 1))
    for block in range(blocks):
        for j in range(span):
            at, gap, turn = (4 * block * span + j) * point, span * point, j * blocks
            results = _of_four(
                _get(x, at), _turned(x, at + gap, roots, turn, True), _turned(x, at + 2 * gap, roots, 2 * turn, True),
                _turned(x, at + 3 * gap, roots, 3 * turn, True),
            )  # fmt: skip
            for k, (real, imaginary) in enumerate(results):
                if to_table:
                    store(out, table[4 * (j + k * span)], real)
                    store(out, table[4 * (j + k * span) + 2], imaginary)
                else:
                    _set(x, at + k * gap, real, imaginary)


@inlined
def _odd(radix: int, x: Any, gap: int, roots: Any, turn: int, root_step: int, spare: Any) -> None:
    """Opposite points are added and subtracted first, which leaves a quarter of the products."""
    first, first_i = _get(x, 0)
    point, total, total_i = 2 * size(first), first, first_i
    for q in range(1, radix // 2 + 1):
        a, ai = _turned(x, q * gap, roots, q * turn, turn != 0)
        b, bi = _turned(x, (radix - q) * gap, roots, (radix - q) * turn, turn != 0)
        _set(spare, q * point, a + b, ai + bi)
        _set(spare, (radix - q) * point, a - b, ai - bi)
        total, total_i = total + (a + b), total_i + (ai + bi)
    _set(x, 0, total, total_i)
    for p in range(1, radix // 2 + 1):
        even, even_i, odd, odd_i, power = first, first_i, full_like(first, 0.0), full_like(first, 0.0), 0
        for q in range(1, radix // 2 + 1):
            power = power + p if power + p < radix else power + p - radix
            cosine, sine = roots[2 * power * root_step], roots[2 * power * root_step + 1]
            (a, ai), (b, bi) = _get(spare, q * point), _get(spare, (radix - q) * point)
            even, even_i, odd, odd_i = even + cosine * a, even_i + cosine * ai, odd + sine * b, odd_i + sine * bi
        _set(x, p * gap, even - odd_i, even_i + odd)
        _set(x, (radix - p) * gap, even + odd_i, even_i - odd)


@kernel
def _butterflies(
    x: Any, n: int, radices: Any, stages: int, roots: Any, a: Any, loads: Any, reads: bool, out: Any, stores: Any,
    writes: bool,
) -> None:  # fmt: skip
    """Cooley and Tukey's transform in place, of points in digit-reversed order.

    The first stage itself `reads` them from `a`, and the last `writes` them to `out`, where the tables allow.
    """
    point, span, blocks = 2 * size(load(x, 0, 1)), 1, n
    spare = shifted(x, n * point)
    for stage in range(stages):
        radix: Any = np.int64(radices[stage])
        gap, blocks = span * point, blocks // radix
        if stage == 0 and reads:
            _first_stage(x, n, radix, a, loads, True)
        elif stage == 0 and radix % 4 == 0:
            _first_stage(x, n, radix, a, loads, False)
        elif blocks == 1 and writes:
            _stage_of_four(x, span, np.int64(1), roots, out, stores, True)
        elif radix == 4:
            _stage_of_four(x, span, blocks, roots, out, stores, False)
        else:
            for block in range(blocks):
                for j in range(span):
                    first, turn = shifted(x, radix * block * gap + j * point), j * blocks
                    # A constant radix unrolls the loops.
                    if radix == 2:
                        _two(first, gap, _get(first, 0), _turned(first, gap, roots, turn, True))
                    elif radix == 3:
                        _odd(np.int64(3), first, gap, roots, turn, blocks * span, spare)
                    elif radix == 5:
                        _odd(np.int64(5), first, gap, roots, turn, blocks * span, spare)
                    else:
                        _odd(radix, first, gap, roots, turn, blocks * span, spare)
        span *= radix


@inlined
def _put(out: Any, at: int, value: Any, width: int, new: int) -> None:
    """Writes `width` numbers. With `new`, it adds to so many of the last in the register, and keeps the others."""
    if new:
        value = load(out, at, 1) + keep_last(value, new)
    if width == size(value):
        store(out, at, value)
    else:
        store_first(out, at, value, width)


@inlined
def _move(out: Any, a: Any, table: Any, entries: int, weights: Any, mixes: bool, width: int, new: int) -> None:
    """Each entry copies a row, or else mixes four rows into two."""
    for entry in range(0 if mixes else entries // 2):
        rows = shifted(table, 4 * entry)
        first, second = load(a, rows[1], 1), load(a, rows[3], 1)
        _put(out, rows[0], first, width, new)
        _put(out, rows[2], second, width, new)
    if not mixes and entries % 2:
        _put(out, table[2 * entries - 2], load(a, table[2 * entries - 1], 1), width, new)
    for entry in range(entries if mixes else 0):
        rows, w = shifted(table, 6 * entry), shifted(weights, 8 * entry)
        p, q, r, s = load(a, rows[2], 1), load(a, rows[3], 1), load(a, rows[4], 1), load(a, rows[5], 1)
        first, second = w[0] * p + w[1] * q + w[2] * r + w[3] * s, w[4] * p + w[5] * q + w[6] * r + w[7] * s
        _put(out, rows[0], first, width, new)
        _put(out, rows[1], second, width, new)


@kernel
def _move_whole(out: Any, a: Any, table: Any, entries: int, weights: Any, mixes: bool) -> None:
    _move(out, a, table, entries, weights, mixes, size(load(a, 0, 1)), np.int64(0))


def transform(row: Any, out: Any, a: Any, workspace: Any, table: Any, shared: Any) -> None:
    n, stages, loads, stores = np.int64(table[0]), np.int64(table[1]), np.int64(table[2]), np.int64(table[3])
    mixes_loads, mixes_stores, radices = table[4] != 0, table[5] != 0, shifted(table, HEADER)
    load_table, roots = shifted(radices, stages), shifted(shared, row.bias)
    store_table, weights = shifted(load_table, loads * (6 if mixes_loads else 2)), shifted(roots, 2 * n)
    store_weights, zero = shifted(weights, 8 * loads * mixes_loads), full_like(load(a, 0, 1), 0.0)
    step, lines = size(zero), int(np.int64(row.length))
    width, loads_all = min(step, lines), loads * (1 + mixes_loads) == 2 * n
    is_plain = width == step and not row.accumulate
    reads = stages > 1 and radices[0] % 4 == 0 and loads_all and not mixes_loads
    writes = stages > 1 and radices[stages - 1] == 4 and stores == 2 * n and is_plain and not mixes_stores
    for item in range(row.rows):
        for i in range(0, lines, step):
            start = min(i, lines - width)  # the last register of lines may overlap the one before
            source, target = shifted(a, item * row.stride + start), shifted(out, item * row.pitch + start)
            for index in range(0 if loads_all else 2 * n):
                store(workspace, index * step, zero)
            if not reads:
                _move_whole(workspace, source, load_table, loads, weights, mixes_loads)
            _butterflies(workspace, n, radices, stages, roots, source, load_table, reads, target, store_table, writes)
            if not is_plain:
                new = step - (i - start) if row.accumulate else 0
                _move(target, workspace, store_table, stores, store_weights, mixes_stores, width, new)
            elif not writes:
                _move_whole(target, workspace, store_table, stores, store_weights, mixes_stores)
