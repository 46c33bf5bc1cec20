"""The second line of defence: one step of a recording against one of the body, in values and gradients.

Weights are never written to. Both sides are handed copies, so no hook fires and no other thread sees a change.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from closure.acceleration.graph import Substitutes, substitute
from closure.loops import Body, Tensors, plain_scan, scanning_with

# (carry, inputs, checkpoint, substitutes) -> (carry, outputs)
Fast = Callable[[Tensors, Tensors, bool, Substitutes | None], tuple[Tensors, Tensors]]

# A difference passes if it is within so many roundings of the value plus so many of the change over the step, or
# within a multiple of what rounding does to plain PyTorch's own result.
ROUNDINGS_OF_VALUE, ROUNDINGS_OF_CHANGE, TIMES_NOISE = 4, 128, 8
# Rounding can put the two sides on different branches of a relu or a where, but hardly on three nearby states.
ATTEMPTS, NUDGE = 3, 1e-3
# The share of its spread by which a state or a weight is moved to where nothing was recorded.
SHAKE = 0.1
BLOW_UP = 1e6  # growth in one step
_OF_WEIGHT = "the gradient of weight"


class Probe(NamedTuple):
    """The arguments of a scan of one step."""

    carry: Tensors
    inputs: Tensors
    weights: Tensors


class _Item(NamedTuple):
    """A tensor to compare, as (channels, entries). `change` is what it differs by from the carry, if it is one."""

    name: str
    value: Tensor
    change: Tensor


@dataclass
class Checker:
    """`weights` are the trained tensors that `fast` reads."""

    fast: Fast
    weights: list[Tensor]
    input_cotangents: bool
    # The rounding noise in each weight's gradient, as a share of the largest gradient. It is slow to measure.
    _weight_noise: dict[str, float] | None = None

    def disagreement(self, body: Body, carry: Tensors, inputs: Tensors, shake: bool) -> str | None:
        """What differs, or None. `inputs` are those of one step, with their axis of time."""
        generator = torch.Generator().manual_seed(0)
        start = Probe(carry, inputs, tuple(self.weights))
        for attempt in range(ATTEMPTS):
            size = SHAKE if shake else NUDGE * bool(attempt)
            probe = Probe(*(tuple(_moved(x, size, generator) for x in part) for part in start))
            if (found := self._compare(body, probe, generator)) is None:
                break
        return found

    def _compare(self, body: Body, probe: Probe, generator: torch.Generator) -> str | None:
        def plain(carry: Tensors, inputs: Tensors, checkpoint: bool, substitutes: Any) -> tuple[Tensors, Tensors]:
            with scanning_with(plain_scan), _Substituted(substitutes):
                return plain_scan(body, carry, inputs, checkpoint)

        theirs, ours = _Run(plain, probe, self), _Run(self.fast, probe, self)
        if [x.shape for x in theirs.results] != [x.shape for x in ours.results]:
            return "the shape of a result"
        # On the way to an overflow, the order of operations decides between NaN, infinity and a huge number.
        steady = ~(theirs.blown_up() | ours.blown_up()) | (theirs.finite() & ours.finite())
        if any((a.isnan() != b.isnan())[steady].any() for a, b in zip(theirs.results, ours.results, strict=True)):
            return "where a result is NaN"
        usable = steady & theirs.finite()
        if not usable.any():
            return None
        if not usable.all():  # such a sample would make every gradient NaN
            rows = usable.nonzero()[:, 0].repeat(len(usable))[: len(usable)]
            probe = probe._replace(carry=_rows(probe.carry, rows), inputs=_rows(probe.inputs, rows))
            theirs, ours = _Run(plain, probe, self), _Run(self.fast, probe, self)
        cotangents = theirs.cotangents(generator)

        def jittered() -> list[_Item]:
            with _Jitter(generator):
                return _Run(plain, probe, self).items(cotangents)

        return self._first_wrong(theirs.items(cotangents), ours.items(cotangents), jittered)

    def _first_wrong(
        self, expected: list[_Item], found: list[_Item], jittered: Callable[[], list[_Item]]
    ) -> str | None:
        """Rounding noise is measured, up to twice, only for a difference that is not plainly small."""
        errors = [_distance(a.value, b.value) for a, b in zip(expected, found, strict=True)]
        noises = [torch.zeros_like(error) for error in errors]
        largest = max((float(_size(x.value).max()) for x in expected if x.name.startswith(_OF_WEIGHT)), default=0.0)
        for draw in range(3):
            known = self._weight_noise or {}
            wrong = [
                item.name
                for item, error, noise in zip(expected, errors, noises, strict=True)
                if not (error <= _rounding(item) + TIMES_NOISE * (noise + known.get(item.name, 0.0) * largest)).all()
            ]
            if not wrong or draw == 2:
                break
            distances = (
                _distance(a.value, b.value).nan_to_num(0, 0) for a, b in zip(expected, jittered(), strict=True)
            )
            noises = [torch.maximum(*pair) for pair in zip(noises, distances, strict=True)]
        if not wrong and draw and largest:
            # Noise above a few roundings comes from a kink that was crossed, and must not excuse anything later.
            limit = ROUNDINGS_OF_VALUE * torch.finfo(expected[0].value.dtype).eps
            pairs = zip(expected, noises, strict=True)
            self._weight_noise = {
                x.name: min(limit, float(noise.max()) / largest) for x, noise in pairs if x.name.startswith(_OF_WEIGHT)
            }
        return wrong[0] if wrong else None


class _Run:
    """One side's step on a probe."""

    def __init__(self, scan: Fast, probe: Probe, checker: Checker) -> None:
        self._differentiate = differentiate = torch.is_grad_enabled()
        self._carry = tuple(x.clone().requires_grad_(differentiate) for x in probe.carry)
        self._inputs = tuple(x.clone().requires_grad_(checker.input_cotangents) for x in probe.inputs)
        pairs = list(zip(checker.weights, probe.weights, strict=True))
        self._weights = [
            nn.Parameter(x) if isinstance(w, nn.Parameter) else x.clone().requires_grad_() for w, x in pairs
        ]
        substitutes = {id(weight): x for weight, x in zip(checker.weights, self._weights, strict=True)}
        carry, outputs = scan(self._carry, self._inputs, False, substitutes)
        self.results = [*carry, *(x[:, 0] for x in outputs)]

    def finite(self) -> Tensor:
        return _by_sample(self.results).isfinite().all(1)

    def blown_up(self) -> Tensor:
        given = _by_sample([*self._carry, *self._inputs]).nan_to_num(0).abs().amax(1, keepdim=True)
        huge = torch.finfo(self.results[0].dtype).max ** 0.25
        results = _by_sample(self.results).abs()
        return ((results > BLOW_UP * given) | results.isinf()).any(1) | (given[:, 0] > huge)

    def cotangents(self, generator: torch.Generator) -> list[Tensor]:
        """Random, and larger for smaller channels, so that every channel counts."""
        cotangents = []
        for x in self.results:
            sizes = _size(_by_channel(x)).sqrt()
            weights = torch.where(sizes > 0, 1 / sizes, 1).view(-1, *[1] * (x.ndim - 2))
            cotangents.append((torch.randn(x.shape, generator=generator, dtype=x.dtype) * weights).to(x.dtype))
        return cotangents

    def items(self, cotangents: list[Tensor]) -> list[_Item]:
        items = []
        for index, x in enumerate(self.results):
            is_state = index < len(self._carry)
            change = x - self._carry[index] if is_state else x
            items.append(_Item("the state" if is_state else "an output", _by_channel(x), _by_channel(change)))
        leaves = [x for x in (*self._carry, *self._inputs) if x.requires_grad]
        if self._differentiate and (leaves or self._weights):
            gradients = _gradients(self.results, cotangents, [*leaves, *self._weights])
            for index, gradient in enumerate(gradients):
                if index < len(leaves):
                    name, value = "the gradient of the state", _by_channel(gradient)
                else:
                    name, value = f"{_OF_WEIGHT} {index - len(leaves) + 1}", gradient.reshape(1, -1)
                items.append(_Item(name, value, value))
        return items


def _gradients(results: list[Tensor], cotangents: list[Tensor], leaves: list[Tensor]) -> Tensors:
    pairs = [(x, cotangent) for x, cotangent in zip(results, cotangents, strict=True) if x.requires_grad]
    if not pairs:
        return tuple(map(torch.zeros_like, leaves))
    total = torch.stack([(x * cotangent).sum() for x, cotangent in pairs]).sum()
    return torch.autograd.grad(total, leaves, materialize_grads=True)


def _rows(tensors: Tensors, rows: Tensor) -> Tensors:
    return tuple(x[rows] for x in tensors)


def _by_sample(tensors: list[Tensor]) -> Tensor:
    return torch.cat([x.detach().flatten(1) if x.ndim > 1 else x.detach()[:, None] for x in tensors], 1)


def _by_channel(x: Tensor) -> Tensor:
    return x.detach().transpose(0, 1).flatten(1) if x.ndim > 2 else x.detach().reshape(1, -1)


def _size(x: Tensor) -> Tensor:
    """Of each channel."""
    return nn.functional.pad(x.abs().nan_to_num(0, 0), (0, 1)).amax(1).double()


def _distance(a: Tensor, b: Tensor) -> Tensor:
    """Of each channel. NaN agrees only with NaN, and infinity only with itself."""
    difference = torch.where((a == b) | (a.isnan() & b.isnan()), 0, (a - b).abs().nan_to_num(torch.inf, torch.inf))
    return nn.functional.pad(difference, (0, 1)).amax(1).double()


def _rounding(item: _Item) -> Tensor:
    number = torch.finfo(item.value.dtype)
    return number.tiny + number.eps * (
        ROUNDINGS_OF_VALUE * _size(item.value) + ROUNDINGS_OF_CHANGE * _size(item.change)
    )


def _moved(x: Tensor, share: float, generator: torch.Generator) -> Tensor:
    """By about this share of the spread along its last axis, or else of its size, or else of 1."""
    x = x.detach().clone()
    if not share or not x.numel():
        return x
    spread = (x - x.mean(-1, keepdim=True)).abs().mean(-1, keepdim=True) if x.ndim else x.abs()
    spread = torch.where(spread > 0, spread, torch.where(x != 0, x.abs(), 1))
    return x + share * spread * torch.randn(x.shape, generator=generator, dtype=x.dtype)


class _Substituted(TorchFunctionMode):
    def __init__(self, substitutes: Substitutes) -> None:
        super().__init__()
        self._substitutes = substitutes

    def _swap(self, x: Any) -> Any:
        return type(x)(map(self._swap, x)) if type(x) in (list, tuple) else self._substitutes.get(id(x), x)

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return function(*self._swap(args), **{key: self._swap(x) for key, x in (kwargs or {}).items()})


class _Jitter(TorchDispatchMode):
    """Moves every operand by about a rounding, forwards and backwards, which shows what rounding does to a result."""

    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self._generator = generator

    def _jitter(self, x: Tensor) -> Tensor:
        if not (x.is_floating_point() or x.is_complex()):
            return x
        steps = torch.randint(-1, 2, x.shape, generator=self._generator, dtype=x.dtype.to_real())
        return x * steps.mul_(torch.finfo(x.dtype).eps).add_(1)

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not function.is_view and function is not torch.ops.aten._unsafe_view.default:
            written = int(function._schema.is_mutable)
            args = (*args[:written], *substitute(args[written:], Tensor, self._jitter))
        return function(*args, **(kwargs or {}))
