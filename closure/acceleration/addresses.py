"""Patterns in arrays of addresses: runs, the axis along which they lie, and transposed sheets."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from torch import Tensor

from closure.acceleration.instructions import Addresses

# Below this length, a loop over a table of single addresses beats one over runs. It is the width of a register.
SHORT_RUN = 8
# From this many addresses, an array is worth compressing and searching for sheets.
MANY = 512


def flat(addresses: Tensor) -> Addresses:
    return addresses.numpy().ravel()


def runs(*columns: Addresses) -> tuple[Addresses, Addresses]:
    """Starts and lengths of the stretches over which every column counts up by one."""
    return _stretches(np.logical_or.reduce([column[1:] != column[:-1] + 1 for column in columns]))


def _stretches(breaks: np.ndarray) -> tuple[Addresses, Addresses]:
    edges = np.concatenate([[0], breaks.nonzero()[0] + 1, [len(breaks) + 1]])
    return edges[:-1], edges[1:] - edges[:-1]


def spread(starts: Addresses, length: int) -> Addresses:
    return (starts[:, None] + np.arange(length)).ravel()


def groups(*keys: Addresses) -> list[Addresses]:
    """The indices at which all keys are alike, by falling keys."""
    if len(keys[0]) == 1:
        return [np.zeros(1, np.int64)]
    order = np.lexsort([-key for key in keys[::-1]])
    starts, _ = _stretches(np.logical_or.reduce([np.diff(key[order]) != 0 for key in keys]))
    return np.split(order, starts[1:])


def inner_axis(*tensors: Tensor) -> int:
    """The axis along which the first tensor that has one lies in memory, or else the last."""
    for tensor in tensors:
        array = tensor.numpy()
        for axis in reversed(range(array.ndim)) if array.size else ():
            line = array[(0,) * axis + (slice(SHORT_RUN + 2),) + (0,) * (array.ndim - 1 - axis)]
            if np.count_nonzero(line[1:] - line[:-1] == 1) >= (SHORT_RUN - 1 if axis < array.ndim - 1 else 1):
                return axis - array.ndim
    return -1


class Compressed:
    """Addresses as the stretches over which their differences are equal, so that a tape grows with the rows of its
    fields and not with their cells."""

    def __init__(self, addresses: Addresses) -> None:
        self._addresses, self._counts = addresses, None
        if len(addresses) >= 8 * MANY:
            steps = np.diff(addresses, prepend=0)
            starts, self._counts = _stretches(steps[1:] != steps[:-1])
            self._addresses = steps[starts]

    def whole(self) -> Addresses:
        return self._addresses if self._counts is None else self._addresses.repeat(self._counts).cumsum()


class Sheet(NamedTuple):
    """targets[out + row * pitch + i] come from sources[a + i * stride + row]."""

    out: int
    a: int
    rows: int
    length: int
    pitch: int
    stride: int

    def pairs(self) -> tuple[Addresses, Addresses]:
        row, i = np.ogrid[: self.rows, : self.length]
        return (self.out + row * self.pitch + i).ravel(), (self.a + i * self.stride + row).ravel()

    def reversed(self) -> Sheet:
        return Sheet(self.a, self.out, self.length, self.rows, self.stride, self.pitch)


def sheets(targets: Addresses, sources: Addresses) -> Iterator[tuple[Sheet, Addresses]]:
    """The transposed matrices among these pairs, each with the indices of its pairs."""
    if len(targets) < MANY:
        return
    is_next, steps = np.diff(targets) == 1, np.diff(sources)
    if np.count_nonzero(steps == 1) > np.count_nonzero(is_next):
        yield from ((sheet.reversed(), indices) for sheet, indices in sheets(sources, targets))
        return
    # A line is a stretch of targets whose sources are evenly spaced, as in a column.
    starts, counts = _stretches((steps[1:] != steps[:-1]) | (is_next[1:] != is_next[:-1]))
    is_line = (counts >= SHORT_RUN - 1) & is_next[starts] & (steps[starts] >= SHORT_RUN)
    starts, lengths = starts[is_line], counts[is_line] + 1
    lengths[:-1] = np.minimum(lengths[:-1], np.diff(starts))
    for group in groups(lengths, steps[starts]) if len(starts) else ():
        lines = starts[group][np.argsort(sources[starts[group]], kind="stable")]
        length, stride, pitches = int(lengths[group[0]]), int(steps[lines[0]]), np.diff(targets[lines])
        row = 0
        while row + SHORT_RUN <= len(lines) and length >= SHORT_RUN:
            window, pitch = slice(row, row + stride), int(pitches[row])
            follows = (np.diff(sources[lines[window]]) == 1) & (np.diff(targets[lines[window]]) == pitch)
            rows = 1 + int(np.append(follows, False).argmin())
            if rows >= SHORT_RUN and pitch >= length:
                sheet = Sheet(int(targets[lines[row]]), int(sources[lines[row]]), rows, length, pitch, stride)
                yield sheet, spread(lines[row : row + rows], length)
            row += rows
