"""The operations that a tape holds."""

from dataclasses import dataclass, field
from typing import NamedTuple

from closure.acceleration.addresses import Compressed
from closure.acceleration.fourier_plans import Plan, Side
from closure.acceleration.instructions import Addresses, Op


class Partial(NamedTuple):
    """The cotangent of `target` grows by op(cotangent of the result, `other`, alpha)."""

    target: Compressed
    op: Op
    other: Compressed | None = None
    alpha: float = 1.0


@dataclass
class Elementwise:
    """Its addresses are listed with the `inner` axis last."""

    op: Op
    out: Compressed
    a: Compressed
    b: Compressed | None
    alpha: float
    beta: float
    inner: int
    partials: list[Partial] = field(default_factory=list)


class Transfer(NamedTuple):
    """Each target becomes the sum of the sources that are paired with it."""

    targets: Compressed
    sources: Compressed


class Load(NamedTuple):
    start: int
    positions: Compressed
    differentiable: bool


class Correlation(NamedTuple):
    """`source` starts rows of `pitch` slots. Each row of `out` is `margin` spare slots, and then its cells."""

    out: int
    source: int
    pitch: int
    line: int  # of a field, of which a row has several
    weights: Addresses  # (outputs, inputs, taps)
    taps: Addresses  # how far along the row each is
    bias: int
    differentiable: bool

    @property
    def margin(self) -> int:
        return int(self.taps.max())


class Products(NamedTuple):
    """Each entry of `starts` is an out, an a and a b, and adds a * b to out over `length` slots."""

    starts: Addresses
    length: int


class Pass(NamedTuple):
    """One direction of a Fourier transform."""

    plan: Plan
    numbers: int
    workspace: int


class Transformation(NamedTuple):
    out: int
    source: int
    out_side: Side
    source_side: Side
    lines: int
    forward: Pass
    backward: Pass


Node = Elementwise | Transfer | Load | Correlation | Products | Transformation
