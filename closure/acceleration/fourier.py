"""Real Fourier transforms as small matrix products (Cooley-Tukey), so they need no kernel of their own.

A transform of length n = first * rest is one of length `first`, a twiddle, and one of length `rest`.
Transforms run along axis 0.
"""

import math
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from closure.acceleration.arithmetic import Complex, Real, as_complex, shape_of
from closure.acceleration.functions import Functions
from closure.acceleration.tape import Value

LARGEST_RADIX = 16


@cache
def radix(n: int) -> int:
    """The factor of n to transform first: the largest that is small, else the smallest."""
    factors = [factor for factor in range(2, n + 1) if n % factor == 0] or [1]
    return max((factor for factor in factors if factor <= LARGEST_RADIX), default=factors[0])


def _roots(rows: int, columns: int, n: int, sign: int) -> Tensor:
    turns = (torch.outer(torch.arange(rows), torch.arange(columns)) % n).double() / n
    return torch.exp(sign * 2j * math.pi * turns)


class Fourier(Functions):
    def rfft(self, x: Real) -> Complex:
        """(n, columns) -> (n // 2 + 1, columns)."""
        n, columns = shape_of(x)
        first = radix(n)
        rest, kept = n // first, first // 2 + 1
        roots = _roots(kept, first, first, -1)
        y = self._halves(self._product(torch.cat([roots.real, roots.imag]), self.value(x), first))
        y = self._move(y, lambda a: a.reshape(kept, rest, columns))
        if rest == 1:
            return self._move(y, lambda a: a[:, 0])
        y = self._transform(self._twiddle_and_swap(y, _roots(kept, rest, n, -1)), -1)
        # Entry [j, i] is mode i + first * j. Modes with i >= kept are the conjugates of modes n - k.
        modes = torch.arange(n // 2 + 1)
        mirrored = modes % first >= kept
        modes = torch.where(mirrored, n - modes, modes)
        return self._conjugate_where(mirrored, self._move(y, lambda a: a[modes // first, modes % first]))

    def irfft(self, x: Complex, n: int) -> Value:
        """(n // 2 + 1, columns) -> (n, columns), without the division by n."""
        first = radix(n)
        rest, kept = n // first, first // 2 + 1
        modes = torch.arange(kept) + first * torch.arange(rest)[:, None]
        mirrored = modes > n // 2
        y = self._move(x, lambda a: a[torch.where(mirrored, n - modes, modes)])
        if rest > 1:
            y = self._twiddle_and_swap(self._transform(self._conjugate_where(mirrored, y), 1), _roots(rest, kept, n, 1))
        unpaired = 2 * torch.arange(kept) % first == 0
        roots = _roots(first, kept, first, 1) * torch.where(unpaired, 1, 2)
        result = self._product(torch.cat([roots.real, -roots.imag], 1), self._stacked(y), 2 * kept)
        return result.at(result.addresses.reshape(n, -1))

    def _transform(self, x: Complex, sign: int) -> Complex:
        shape = shape_of(x.real)
        n, first = shape[0], radix(shape[0])
        roots = _roots(first, first, first, sign)
        matrix = torch.cat([torch.cat([roots.real, -roots.imag], 1), torch.cat([roots.imag, roots.real], 1)])
        y = self._halves(self._product(matrix, self._stacked(x), 2 * first))
        if first < n:
            y = self._move(y, lambda a: a.reshape(first, n // first, -1))
            y = self._transform(self._twiddle_and_swap(y, _roots(first, n // first, n, sign)), sign)
        return self._move(y, lambda a: a.reshape(shape))

    def _product(self, matrix: Tensor, x: Value, rows: int) -> Value:
        return self.tape.correlate(x.at(x.addresses.reshape(rows, -1)), self.tape.constant(matrix[..., None]))

    def _twiddle_and_swap(self, x: Complex, twiddles: Tensor) -> Complex:
        return self._move(self.complex_multiply(x, as_complex(twiddles[..., None])), lambda a: a.transpose(0, 1))

    def _conjugate_where(self, condition: Tensor, x: Complex) -> Complex:
        return Complex(x.real, self.multiply(x.imag, torch.where(condition, -1.0, 1.0)[..., None]))

    def _move(self, x: Complex, move: Callable[[Tensor], Tensor]) -> Complex:
        return Complex(self.rearrange(move, x.real), self.rearrange(move, x.imag))

    def _stacked(self, x: Complex) -> Value:
        return self.rearrange(lambda real, imag: torch.cat([real, imag]), *x)

    def _halves(self, x: Value) -> Complex:
        return Complex(*(x.at(half) for half in x.addresses.chunk(2)))
