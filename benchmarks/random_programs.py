"""Runs random equations and networks, in 1D and 2D, with and without the accelerator, and compares them.

python -m benchmarks.random_programs COUNT [--first SEED]
"""

import argparse
import logging
import math
import random
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as f

import closure
from closure.loops import Tensors
from closure.models import Model
from closure.rollout import rollout, rollout_error

# Each gives a field from two others, with the help of its own `Term`. All are continuous, and grow slowly.
Operation = Callable[["Term", Tensor, Tensor], Tensor]


class _Halved(torch.autograd.Function):
    @staticmethod
    def forward(ctx: object, x: Tensor) -> Tensor:
        return x.clone()

    @staticmethod
    def backward(ctx: object, cotangent: Tensor) -> Tensor:
        return cotangent / 2


def _assigned(term: Term, x: Tensor, y: Tensor) -> Tensor:
    result = x.clone() if term.shift % 2 else torch.zeros_like(x)
    result[..., 1:] += y[..., :-1]
    result[:, 0, :: term.shift] = term.number
    return result.mul_(0.5)


def _without_gradient(term: Term, x: Tensor, y: Tensor) -> Tensor:
    with torch.no_grad():
        gate = (y * term.gain).sigmoid()
    return x * gate


def _counted(term: Term, x: Tensor, y: Tensor) -> Tensor:
    term.calls += 1
    return x * (1 + 1 / term.calls)


def _spectral(term: Term, x: Tensor, y: Tensor) -> Tensor:
    modes = torch.fft.rfft(x, norm="ortho")
    return torch.fft.irfft(modes / (1 + 1j * torch.arange(modes.shape[-1])), x.shape[-1], norm="ortho")


def _mixed_modes(term: Term, x: Tensor, y: Tensor) -> Tensor:
    """A Fourier layer as users write it. Its inverse transform leaves a 2D field transposed in the kernels."""
    axes = tuple(range(2, x.ndim))
    modes = torch.fft.rfftn(x, dim=axes)
    kept = (..., *map(slice, term.modes.shape[3:]))
    result = torch.zeros_like(modes)
    result[kept] = torch.einsum("bi...,io...->bo...", modes[kept], torch.complex(*term.modes))
    return torch.fft.irfftn(result, x.shape[2:], axes) + torch.fft.ifft(1j * torch.fft.fft(y, dim=2), dim=2).imag


def _padded(term: Term, x: Tensor, y: Tensor) -> Tensor:
    mode = ("constant", "circular", "reflect", "replicate")[term.shift]
    return f.pad(x, (2, 1, 0, 0)[: 2 * x.ndim - 4], mode)[..., 3:]


def _pooled(term: Term, x: Tensor, y: Tensor) -> Tensor:
    average, largest = (getattr(f, f"{kind}_pool{x.ndim - 2}d") for kind in ("avg", "max"))
    coarse = average(x, 3, term.shift, 1, count_include_pad=term.number > 0) + largest(y, 3, term.shift, 1)
    return f.interpolate(coarse, x.shape[2:], mode="nearest" if term.shift < 2 else ("linear", "bilinear")[x.ndim - 3])


SUPPORTED: dict[str, Operation] = {
    "sum": lambda t, x, y: torch.add(x, y, alpha=t.number),
    "difference": lambda t, x, y: t.number - x - y / 3,
    "product": lambda t, x, y: x * y.tanh(),
    "quotient": lambda t, x, y: x / (1 + y * y),
    "scales": lambda t, x, y: (x * 1e-9) * (y.cos() * 1e9),
    "waves": lambda t, x, y: x.sin() + y.erf(),
    "exponentials": lambda t, x, y: (-x.square()).exp() + y.tanh().expm1() + x.sigmoid().sinh() - y.sin().cosh(),
    "logarithms": lambda t, x, y: x.square().log1p() - (2 + y.cos()).log(),
    "powers": lambda t, x, y: (1 + x * x) ** -t.shift + (1 + y * y) ** 0.3 + (2 + x.sin()).rsqrt() + y.tanh() ** 3,
    "kinks": lambda t, x, y: x.relu() - y.abs() / 2 + f.leaky_relu(y, 0.3),
    "extremes": lambda t, x, y: torch.maximum(x, y) + torch.minimum(x, t.gain) - y.clamp(-0.4, t.shift),
    "activations": lambda t, x, y: f.gelu(x) - f.silu(y) + f.elu(x) - f.softplus(y, t.shift) + f.hardtanh(x),
    "choice": lambda t, x, y: torch.where((x > 0) | (x < -1e9), x, x * y.cos()) + (y > 0).to(y) * y,
    "lerp": lambda t, x, y: torch.lerp(x, y, t.gain.sigmoid()).addcmul(x, y.sin(), value=0.3),
    "means": lambda t, x, y: x - y.mean(-1, keepdim=True) + x.sum(1, keepdim=True) / 4 + y.mean((1, 2), True),
    "moves": lambda t, x, y: x.roll(t.shift, -1) - y.flip(1, 2) + x[:, :, torch.arange(x.shape[2]) // 2],
    "pieces": lambda t, x, y: torch.stack([*x.unbind(1)[1:], y[:, 0]], 1) + torch.cat(y.split(3, -1)[::-1], -1),
    "padding": _padded,
    "windows": lambda t, x, y: f.pad(x, (1, 1)).unfold(-1, 3, 1).mean(-1),
    "convolution": lambda t, x, y: t.convolution(x),
    "mixing": lambda t, x, y: t.mixing(x.transpose(1, -1)).transpose(1, -1),
    "crosswise": lambda t, x, y: t.convolution(x.transpose(2, -1)).transpose(2, -1) * y.sin(),
    "strides": lambda t, x, y: t.up(t.down(x), output_size=x.shape),
    "pooling": _pooled,
    "norms": lambda t, x, y: f.group_norm(x, 1, t.gain.flatten()) + f.layer_norm(y, y.shape[2:]) + f.instance_norm(y),
    "softmax": lambda t, x, y: x.softmax(t.shift % 2 * 2 - 1) + y.std(-1, keepdim=True),
    "modes": _mixed_modes,
    "dense": lambda t, x, y: t.dense(x.flatten(1)).view_as(x) if x.ndim == 3 else t.dense(x),
    "weights": lambda t, x, y: x * t.gain.tanh() + t.profile * t.gain.mean() + t.gain.expand(len(x), *t.gain.shape),
    "detach": lambda t, x, y: x * y.detach().cos() + y * t.gain.data,
    "spectral": _spectral,
    "assignment": _assigned,
    "no_grad": _without_gradient,
}
DECLINED: dict[str, Operation] = {
    "cumsum": lambda t, x, y: x.cumsum(-1) / x.shape[-1],
    "atan": lambda t, x, y: x.atan(),
    "numpy": lambda t, x, y: x + torch.from_numpy(np.sin(y.detach().numpy())),
    "item": lambda t, x, y: x * y.sin().mean().item(),
    "batch mean": lambda t, x, y: x - y.mean(0) + x,
    "batch roll": lambda t, x, y: x.roll(1, 0),
    "noise": lambda t, x, y: x + 0.1 * torch.randn_like(y),
    "generator": lambda t, x, y: x + 0.1 * t.generator.normal(),
    "counter": _counted,
    "custom backward": lambda t, x, y: _Halved.apply(x),
    "half": lambda t, x, y: x + y.tanh().half().to(x),
}


class Term(nn.Module):
    def __init__(self, name: str, channels: int, cells: tuple[int, ...], draw: random.Random) -> None:
        super().__init__()
        self.operation, self.calls, self.generator = (SUPPORTED | DECLINED)[name], 0, np.random.default_rng(0)
        self.number, self.shift = draw.uniform(-1, 1), draw.randint(1, 3)
        self.gain = nn.Parameter(torch.randn(channels, *[1] * len(cells)), requires_grad=draw.random() < 0.8)
        self.register_buffer("profile", torch.rand(cells))
        width, mode = draw.choice([1, 3, 5]), draw.choice(["zeros", "circular"])
        forward, transposed = (getattr(nn, f"Conv{kind}{len(cells)}d") for kind in ("", "Transpose"))
        self.convolution = forward(channels, channels, width, 1, "same", draw.randint(1, 2), padding_mode=mode)
        self.mixing = nn.Linear(channels, channels, bias=draw.random() < 0.5)
        if name == "dense":
            self.dense = nn.Linear(*[channels * cells[0] if len(cells) == 1 else cells[-1]] * 2)
        elif name == "strides":
            options = {"stride": self.shift, "padding": width // 2, "groups": draw.choice([1, channels])}
            self.down, self.up = (kind(channels, channels, width, **options) for kind in (forward, transposed))
        elif name == "modes":
            kept = [draw.randint(1, n // 2 + 1) for n in cells]
            self.modes = nn.Parameter(torch.randn(2, channels, channels, *kept) / channels)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return self.operation(self, x, y) + x / 4  # some operations ignore x


class Chain(nn.Module):
    """Each term reads the latest field and an earlier one, so the result depends on every term."""

    def __init__(self, names: list[str], channels: int, cells: tuple[int, ...], draw: random.Random) -> None:
        super().__init__()
        self.terms = nn.ModuleList(Term(name, channels, cells, draw) for name in names)
        self.earlier = [draw.randint(0, index) for index in range(len(names))]

    def forward(self, u: Tensor) -> Tensor:
        fields = [u]
        for term, earlier in zip(self.terms, self.earlier, strict=True):
            fields.append(term(fields[-1], fields[earlier]))
        return fields[-1].tanh()


class RandomEquation(closure.Equation):
    def __init__(self, grid: closure.Grid, channels: int, terms: Chain) -> None:
        super().__init__(grid, closure.Stencil(grid, [0.1, -0.3, 0.2], 0))
        self.channels, self.terms = channels, terms

    def explicit(self, t: Tensor, u: Tensor) -> Tensor:
        return self.terms(u + t.sin())


SCHEMES = [closure.RungeKutta("Euler"), closure.RungeKutta("Midpoint"), closure.ETDRK(1), closure.ETDRK(2)]


@dataclass
class Problem:
    model: Model
    names: list[str]
    data: Tensor
    as_loss: bool
    checkpoint: bool

    @staticmethod
    def drawn(seed: int, nudge: float = 0.0) -> Problem:
        draw = random.Random(seed)
        torch.manual_seed(seed)
        channels, width = draw.randint(1, 3), draw.randint(1, 7)
        cells = tuple(draw.randint(5, 40) for _ in range(draw.randint(1, 2)))
        pointwise = getattr(nn, f"Conv{len(cells)}d")
        names, split = draw.choices(list(SUPPORTED), k=draw.randint(2, 6)), draw.randint(0, 2)
        if draw.random() < 0.25:
            names[draw.randrange(len(names))] = draw.choice(list(DECLINED))
        grid, last = closure.Grid(cells, cells), pointwise(width, channels, 1)
        last.weight.data *= draw.random() < 0.7
        network = nn.Sequential(pointwise(channels, width, 1), Chain(names[split:], width, cells, draw), last)
        base = RandomEquation(grid, channels, Chain(names[:split], channels, cells, draw))
        solver = closure.FixedSolver(draw.choice(SCHEMES), 0.2 / draw.choice([1, 1, 1, 1, 2, 9]))
        model = closure.ContinuousModel(closure.ClosedEquation(base, network), solver, 0.2)
        dtype = draw.choice([torch.float32, torch.float64])
        batch = draw.randint(1 + any("batch" in name for name in names), 19 if math.prod(cells) < 200 else 4)
        data = torch.randn(batch, draw.randint(2, 4), channels, *cells).to(dtype) + nudge
        checkpoint = draw.random() < 0.2 and not set(names) & set(DECLINED)
        return Problem(model.to(data.dtype), names, data, draw.random() < 0.5, checkpoint)

    @property
    def tier(self) -> str:
        return "plain" if set(self.names) & set(DECLINED) else "kernels"

    def results(self) -> Tensors:
        """Values with and without autograd, and all gradients."""
        past, rest, times = self.data[:, :1].requires_grad_(), self.data[:, 1:], self.data.flatten(1)[:, 0]
        if self.as_loss:
            values = rollout_error(self.model, past, rest, times, checkpoint=self.checkpoint)
        else:
            values = rollout(self.model, past, rest.shape[1], times, checkpoint=self.checkpoint)
        leaves = [past, *(x for x in self.model.parameters() if x.requires_grad)]
        cotangent = torch.arange(values.numel()).to(values).cos().view_as(values)
        gradients = torch.autograd.grad(values, leaves, cotangent, materialize_grads=True)
        with torch.no_grad():
            return values.detach(), rollout(self.model, past, 2, times), torch.cat([x.flatten() for x in gradients])


def trial(seed: int, nudge: float = 0.0) -> str:
    """The route that the problem of this seed took. Raises `AssertionError` if that, or any number, is wrong."""
    expected, accelerator = Problem.drawn(seed, nudge).results(), closure.Accelerator()
    problem = Problem.drawn(seed, nudge)
    with accelerator.active(1000):  # too little work for torch.compile
        found = problem.results()
    story = f"seed {seed}, {problem.data.dtype}, {problem.names}, {accelerator.routes()}"
    assert accelerator.tiers() == {problem.tier}, story
    tolerance = 0 if problem.tier == "plain" else 200 * torch.finfo(problem.data.dtype).eps
    errors = [float((a - b).norm() / b.norm()) for a, b in zip(found, expected, strict=True)]
    if tolerance and not nudge and max(errors[:2]) <= tolerance < errors[2]:
        # Rounding can put the two on different sides of a kink, but not again on slightly other data.
        return f"{trial(seed, 1e-3)}, after a nudge"
    assert all(error <= tolerance for error in errors), f"{story}: errors of {errors}"
    return problem.tier


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0)
    arguments = parser.parse_args()
    logging.getLogger("closure").setLevel(logging.ERROR)
    torch.set_num_threads(1)
    counts, started = Counter[str](), time.perf_counter()
    for seed in range(arguments.first, arguments.first + arguments.count):
        try:
            counts[trial(seed)] += 1
        except AssertionError as error:
            counts["wrong"] += 1
            print(error, flush=True)
        if counts.total() % 250 == 0 or counts.total() == arguments.count:
            print(f"{dict(counts)} in {time.perf_counter() - started:.0f} s", flush=True)
    raise SystemExit(bool(counts["wrong"]))


if __name__ == "__main__":
    main()
