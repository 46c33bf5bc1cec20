"""Every Fourier transform, and its transpose, as a complex one between two sparse real matrices.

The rows and columns of those matrices are real numbers, of which a complex point has two in turn.
"""

from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from closure.acceleration.instructions import Addresses

Kind = Literal["forward", "inverse", "from_real", "to_real"]
SWAP = np.array([[0, 1], [1, 0]])


class Side(NamedTuple):
    """The arrays that a transform reads or writes, as (parts, items, points, pitch). Complex ones have two parts."""

    parts: int
    items: int
    points: int
    pitch: int  # the lines, and any gap after them

    def rows(self) -> Addresses:
        """Where the first item has each of its real numbers."""
        return self.pitch * (np.arange(self.points)[:, None] + np.arange(self.parts) * self.items * self.points).ravel()


class Transform(NamedTuple):
    """`after` @ DFT @ `before`, not normalised."""

    before: Any
    after: Any

    @staticmethod
    def of(kind: Kind, n: int) -> Transform:
        """For `n` cells. An even number of real ones is taken as half as many complex points."""
        cells, modes = sparse.eye_array(n), np.arange(n // 2 + 1)
        if kind in ("forward", "inverse"):
            both = _swap(n) if kind == "inverse" else sparse.eye_array(2 * n)
            return Transform(both, both)
        if n % 2:
            real = Transform(sparse.kron(cells, [[1], [0]]), sparse.eye_array(2 * len(modes), 2 * n))
        else:
            half, turns = n // 2, 1j * np.exp(-2j * np.pi * modes / n)
            direct, mirrored = (
                sparse.coo_array(((1 - sign * turns) / 2, (modes, sign * modes % half)), (len(modes), half))
                for sign in (1, -1)
            )
            real = Transform(cells, _as_real(direct, mirrored))
        if kind == "from_real":
            return real
        # The inverse is the transpose, with each mode counted twice that also stands for its negative.
        counts = np.where(2 * modes % n == 0, 1.0, 2.0).repeat(2)
        return Transform(real.transposed().before @ sparse.diags_array(counts), real.transposed().after)

    def transposed(self) -> Transform:
        swap = _swap(self.before.shape[0] // 2)
        return Transform(swap @ self.after.T, self.before.T @ swap)


def _swap(points: int) -> Any:
    """Exchanging real and imaginary parts before and after a transform makes it the inverse one."""
    return sparse.kron(sparse.eye_array(points), SWAP)


def _as_real(direct: Any, of_conjugate: Any) -> Any:
    blocks = zip(
        (direct.real, direct.imag, of_conjugate.real, of_conjugate.imag),
        (np.eye(2), [[0, -1], [1, 0]], [[1, 0], [0, -1]], SWAP),
        strict=True,
    )
    return sum(sparse.kron(part, block) for part, block in blocks)


def radices(n: int) -> list[int]:
    """The factors of `n` in the order of their stages. The first may be 8, and a 4 is best last."""
    twos = (n & -n).bit_length() - 1
    odd, n = list[int](), n >> twos
    for factor in range(3, n + 1, 2):
        while n % factor == 0:
            odd, n = [factor, *odd], n // factor
        if n == 1:
            break
    first, *rest = [2 if twos == 1 else 8] * (twos % 2) + [4] * (twos // 2 - twos % 2) or [1]
    return [first] * (first > 1) + odd + rest


class Plan(NamedTuple):
    """What the kernel reads. An entry of `loads` or `stores` has the row of a target and that of its source, or else
    two targets and four sources, whose weights follow the roots of unity among the `numbers`."""

    points: int
    loads: Addresses
    stores: Addresses
    numbers: NDArray[np.float64]

    @property
    def workspace(self) -> int:
        """In rows."""
        return 2 * (self.points + max(radices(self.points), default=0))

    def table(self, lanes: int, register: int) -> Addresses:
        """A row of the workspace is one `register`."""
        factors, sides = radices(self.points), (self.loads, self.stores)
        header = [self.points, len(factors), *map(len, sides), *(side.shape[1] > 2 for side in sides)]
        pitches = ([register, lanes], [lanes, register])
        scaled = (x * np.repeat(y, [2, 4] if x.shape[1] > 2 else 1) for x, y in zip(sides, pitches, strict=True))
        return np.concatenate([header, factors, *scaled], None).astype(np.int64)


@lru_cache(maxsize=128)
def plans(kind: Kind, n: int, present: tuple[int, ...], source: Side, target: Side) -> tuple[Plan, Plan]:
    """The transform and its transpose. Of the points that it reads, those not `present` are 0 and not stored."""
    before, after = Transform.of(kind, n)
    columns = (source.parts * np.array(present)[:, None] + np.arange(source.parts)).ravel()
    transform = Transform(sparse.csc_array(before)[:, columns], after)
    return _plan(transform, source, target), _plan(transform.transposed(), target, source)


def _plan(transform: Transform, source: Side, target: Side) -> Plan:
    n = transform.before.shape[0] // 2
    places = np.arange(n).reshape(radices(n)[::-1]).T.ravel()
    loads, load_weights = _entries(transform.before, (2 * places[:, None] + np.arange(2)).ravel(), source.rows(), False)
    stores, store_weights = _entries(transform.after, target.rows(), np.arange(2 * n), True)
    roots = np.exp(-2j * np.pi * np.arange(n) / n).view(np.float64)
    return Plan(n, loads, stores, np.concatenate([roots, load_weights, store_weights], None))


def _entries(matrix: Any, targets: Addresses, sources: Addresses, is_last: bool) -> tuple[Addresses, Any]:
    """Pairs if the matrix only selects. They leave out a row of zeros, so the last matrix may not have one then."""
    matrix = sparse.csr_array(matrix)
    matrix.data[abs(matrix.data) < 1e-15] = 0  # such as sin(pi)
    matrix.eliminate_zeros()
    counts = np.diff(matrix.indptr)
    if is_last <= counts.min() <= counts.max() <= 1 and (matrix.data == 1).all():
        pairs = np.stack([targets[counts > 0], sources[matrix.indices]], 1)
        return pairs[np.argsort(pairs[:, int(is_last)])], np.empty(0)  # in the order of the workspace
    columns, weights = np.zeros((len(targets) // 2, 4), np.int64), np.zeros((len(targets) // 2, 2, 4))
    for point, (first, last) in enumerate(zip(matrix.indptr[:-1:2], matrix.indptr[2::2], strict=True)):
        used, places = np.unique(matrix.indices[first:last], return_inverse=True)
        columns[point, : len(used)] = used
        weights[point, np.arange(2).repeat(counts[2 * point : 2 * point + 2]), places] = matrix.data[first:last]
    return np.concatenate([targets.reshape(-1, 2), sources[columns]], 1), weights
