"""Fourier transforms on a tape, along any axes."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from closure.acceleration.addresses import SHORT_RUN, inner_axis
from closure.acceleration.arithmetic import Complex, Real, as_complex, shape_of
from closure.acceleration.fourier_plans import Kind
from closure.acceleration.functions import Functions
from closure.acceleration.tape import Value

# Axes are joined until so many lines lie side by side. With more, one field would no longer stay in cache.
ENOUGH_LINES = 4 * SHORT_RUN


class Fourier(Functions):
    """These take the arguments of ATen's operations. The last of the `axes` is the one with half of its modes."""

    def from_real(self, x: Real, axes: Sequence[int], normalisation: int, onesided: bool) -> Complex:
        if not onesided:
            return self.of_complex(x, axes, normalisation, True)
        parts = self.value(x)
        parts = parts.at(self._along(parts.addresses[None], axes[-1], "from_real", shape_of(x)[axes[-1]]))
        return Complex(*self._finished(self._all(parts, axes[:-1], "forward"), shape_of(x), axes, normalisation))

    def of_complex(self, x: Real | Complex, axes: Sequence[int], normalisation: int, forward: bool) -> Complex:
        parts = self._all(self._stacked(x), axes, "forward" if forward else "inverse")
        return Complex(*self._finished(parts, shape_of(parts)[1:], axes, normalisation))

    def to_real(self, x: Real | Complex, axes: Sequence[int], normalisation: int, cells: int) -> Real:
        parts = self._all(self._stacked(x), axes[:-1], "inverse")
        parts = parts.at(
            self._along(parts.addresses.narrow(axes[-1] + 1, 0, cells // 2 + 1), axes[-1], "to_real", cells)
        )
        return self._finished(parts, shape_of(parts)[1:], axes, normalisation)[0]

    def whole(self, x: Real | Complex) -> Complex:
        """With two parts of one shape, also where one is 0."""
        real, imaginary = as_complex(x)
        shape = torch.broadcast_shapes(shape_of(real), shape_of(imaginary))
        return Complex(self.moved(real, shape), self.moved(imaginary, shape))

    def _stacked(self, x: Real | Complex) -> Value:
        return self.rearrange(lambda *parts: torch.stack(parts), *self.whole(x))

    def _all(self, parts: Value, axes: Sequence[int], kind: Kind) -> Value:
        for axis in axes:
            parts = parts.at(self._along(parts.addresses, axis, kind, parts.addresses.shape[axis + 1]))
        return parts

    def _finished(self, parts: Value, shape: Sequence[int], axes: Sequence[int], normalisation: int) -> list[Real]:
        factor = math.prod(shape[axis] for axis in axes) ** (-normalisation / 2)
        return [self.scaled(parts.at(part), factor) for part in parts.addresses]

    def _along(self, parts: Tensor, axis: int, kind: Kind, cells: int) -> Tensor:
        """From and to addresses, with an axis for the real and imaginary part in front. Zeros are left out."""
        axis, is_given = axis + 1, parts != self.tape.zero
        others = [other for other in range(1, parts.ndim) if other != axis]
        inner = parts.ndim + inner_axis(parts[0])
        others.sort(key=lambda other: (other == inner, parts.shape[other] > 1))
        shape = [1 if kind == "to_real" else 2, *parts.shape[1:]]
        shape[axis] = cells // 2 + 1 if kind == "from_real" else cells
        result = torch.full(shape, self.tape.zero)
        used = [is_given.movedim(each, 0).flatten(1).any(1).nonzero()[:, 0] for each in range(parts.ndim)]
        if not len(used[axis]):
            return result
        window = tuple(slice(int(used[each][-1]) + 1 if each in others else None) for each in range(parts.ndim))
        source, split = parts[window].index_select(axis, used[axis]), len(others)
        while split and math.prod(source.shape[other] for other in others[split:]) < ENOUGH_LINES:
            split -= 1
        order = [0, *others[:split], axis, *others[split:]]
        source, target = source.permute(order), result[window].permute(order)
        items = math.prod(source.shape[1 : split + 1])
        source, present = source.reshape(len(source), items, len(used[axis]), -1), tuple(used[axis].tolist())
        target[...] = self.tape.transform(source, kind, cells, present, (len(target), shape[axis])).reshape(
            target.shape
        )
        return result
