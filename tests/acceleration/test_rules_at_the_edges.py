"""Each lowering rule against PyTorch at NaN, infinity, 0, ties and far tails, entry by entry."""

import math

import pytest
import torch
from acceleration_support import DTYPES, Layer, assert_close, closed, compare, forecast, uncompiled
from torch import nn
from torch.nn import functional as f

import closure
from closure.loops import scan
from closure.rollout import rollout

SIZES = [0, 1e-30, 1e-12, 1e-5, 0.2, 0.5, 1, 2, 3, 6, 30, 80, 200, 800, 1e12, 1e30, math.inf]
EDGES = [*SIZES, *(-size for size in SIZES), math.nan]
IN_TORCH = [
    "abs", "relu", "tanh", "sigmoid", "sqrt", "rsqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "sinh", "cosh",
    "erf", "sign", "neg", "reciprocal", "square",
]  # fmt: skip
COMPARISONS = ["lt", "le", "gt", "ge", "eq", "ne"]
UNARY = {
    **{name: getattr(torch, name) for name in IN_TORCH},
    **{f"power {n}": lambda x, n=n: x**n for n in (0, 1, 3, 4, 11, 0.5, 1.5, 0.3, -0.5, -1, -2, -3)},
    "log of sigmoid": lambda x: x.sigmoid().log(),
    "softplus": f.softplus,
    "sharp softplus": nn.Softplus(beta=100),
    "elu": lambda x: f.elu(x, 0.7),
    "selu": f.selu,
    "silu": f.silu,
    "leaky_relu": lambda x: f.leaky_relu(x, 0.2),
    "hardtanh": f.hardtanh,
    "relu6": f.relu6,
    "clamp": lambda x: x.clamp(0, 2),
    "clamp below": lambda x: x.clamp(min=0.5),
    "clamp above": lambda x: x.clamp_max(1),
    "times 0": lambda x: x * 0,
    "times infinity": lambda x: x * math.inf,
    "over 0": lambda x: x / 0,
    "over a tiny number": lambda x: x / 1e-40,
    "there and back": lambda x: x * 1e-25 * 1e-25 * 1e25 * 1e25,
    "bool": lambda x: x.bool() * x,
    "bool to float": lambda x: (x > 1).float() * x,
    "logic": lambda x: x.masked_fill((x > 0) & ~(x == 2) | (x < -6) ^ x.isnan(), 7),
    "unused entries": lambda x: torch.cat([x.sqrt()[..., :5], x[..., 5:]], -1),
    "negative padding": lambda x: f.pad(x, (2, -2), value=0.3),
}
BINARY = {
    **{name: getattr(torch, name) for name in ["add", "sub", "mul", "div", "maximum", "minimum"]},
    **{name: lambda x, y, name=name: x.where(getattr(torch, name)(x, y), -y) for name in COMPARISONS},
    "alpha": lambda x, y: torch.sub(x, y, alpha=0.25),
    "clamp by a tensor": lambda x, y: x.clamp(min=y),
    "clamp between tensors": lambda x, y: x.clamp(y, y.abs()),
    "clamp between crossing tensors": lambda x, y: x.clamp(y, -y),
    "clamp between constant tensors": lambda x, y: (x + y).clamp(torch.tensor(0.0), torch.tensor(2.0)),
    "clamp under a tensor": lambda x, y: x.clamp(max=y),
    "addcmul": lambda x, y: torch.addcmul(x, x, y, value=2),
    "lerp": lambda x, y: torch.lerp(x, y, 0.75),
}


def entry_by_entry(function, *columns, atol=0.0):
    """Long rows, since PyTorch's own loop over a few leftover entries treats NaN differently."""
    leaves = [x.repeat(64).view(1, 1, -1).requires_grad_() for x in columns]

    def run():
        _, (values,) = scan(lambda _, inputs: ((), (function(*inputs),)), (), tuple(leaves))
        return [values, *torch.autograd.grad(values, leaves, torch.ones_like(values), materialize_grads=True)]

    accelerator, number = closure.Accelerator(), torch.finfo(leaves[0].dtype)
    with uncompiled(accelerator):
        found = run()
    assert accelerator.tiers() == {"kernels"}, accelerator.routes()
    for ours, theirs, slack in zip(found, run(), (0, atol, atol), strict=False):
        torch.testing.assert_close(ours, theirs, rtol=16 * number.eps, atol=number.tiny + slack, equal_nan=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", UNARY)
def test_functions_of_one_tensor(name, dtype):
    # These slopes are differences from 1, in PyTorch too.
    atol = 4 * torch.finfo(dtype).eps * (name in ("tanh", "sigmoid", "log of sigmoid", "expm1"))
    entry_by_entry(UNARY[name], torch.tensor(EDGES, dtype=dtype), atol=atol)


@pytest.mark.parametrize("name", BINARY)
def test_functions_of_two_tensors(name):
    edges = torch.tensor([0, -0.0, 1, -1, 2, 1e-15, -1e15, math.inf, -math.inf, math.nan])
    entry_by_entry(BINARY[name], *torch.cartesian_prod(edges, edges).T)


@pytest.mark.parametrize("dtype", DTYPES)
def test_exp_is_accurate_over_its_whole_range(dtype):
    limit = 1.1 * math.log(torch.finfo(dtype).max)
    entry_by_entry(torch.exp, torch.linspace(-limit, limit, 1001, dtype=dtype))


@pytest.mark.parametrize("unit", [1e-20, 1e12])
def test_fields_in_extreme_units(unit):
    grid = closure.Grid(16, 16.0)

    class Scaled(closure.Burgers):
        def explicit(self, t, u):
            return unit * super().explicit(t, u / unit)

    torch.manual_seed(0)
    network = closure.ConvNet(grid, hidden=[3], square=True, input_scale=unit, output_scale=unit)
    equation = closure.ClosedEquation(Scaled(grid), network)
    model = closure.ContinuousModel(equation, closure.FixedSolver(closure.ETDRK(4)), 0.1)
    past = torch.randn(5, 1, 1, 16, requires_grad=True)
    compare(lambda: rollout(model, unit * past, 3) / unit, [past, *model.parameters()], torch.float32)


def without_gradient(self, x):
    with torch.no_grad():
        size, view, scale = x.square().mean(-1, keepdim=True), x.flip(-1)[..., :1], self.first.weight.abs().sum()
        with torch.enable_grad():
            inner = x.sin()
    return x * size * scale + view + inner


def in_inference_mode(_, x):
    with torch.inference_mode():
        size = f.linear(x, torch.ones(1, 12, dtype=x.dtype)).tanh()
    return x * size.clone()


def through_views(_, x):
    result = torch.zeros_like(x)
    result[:, 0] = x[:, 1]
    inner = result.transpose(1, 2)[:, 1:-1]
    inner += x.permute(0, 2, 1)[:, 2:].square()
    left = result[..., :6]
    result[..., 3] = 0.5
    result.view(len(x), -1)[:, ::5] *= 2
    return result + result.chunk(2, -1)[1].mean(-1, keepdim=True) + left.sum(-1, keepdim=True)


KEPT = {
    "no_grad": without_gradient,
    "inference mode": in_inference_mode,
    "data": lambda self, x: x * x.data * self.first.bias.data[0] * self.first.bias.detach()[1],
    "tensor of a tensor": lambda _, x: x * torch.tensor(x),
    "writes through views": through_views,
    "out": lambda _, x: x * torch.sin(x.detach(), out=torch.empty_like(x)),
    "samples as rows": lambda _, x: x.transpose(0, 1).reshape(-1, 12).sin().view(2, -1, 12).transpose(0, 1),
    "weights spread over the batch": lambda self, x: x * self.first.bias.view(2, 1).repeat(len(x), 1, 12),
    "constant over the batch": lambda _, x: torch.cat([x[:, :1], x.new_ones(len(x), 1, 12)], 1),
    "mask from weights": lambda self, x: x * (self.first.bias > 0).view(2, 1),
    "complex division": lambda _, x: torch.fft.irfft(1 / (torch.fft.rfft(x) + 9j) / (2 + 1j)),
    "truncated modes": lambda _, x: torch.fft.irfft(torch.fft.rfft(x)[..., :3].conj(), 12),
    "empty pieces": lambda _, x: torch.cat([x[:, :0].tanh(), x, x.new_ones(len(x), 0, 12)], 1),
    "transposed in place": lambda _, x: x.sin().transpose_(1, 2).flip(1).transpose(1, 2),
    "tanh gelu": lambda _, x: f.gelu(x, approximate="tanh"),
}


@pytest.mark.parametrize("last", [0.0, 1.0])
@pytest.mark.parametrize("name", KEPT)
@pytest.mark.filterwarnings("ignore:To copy construct")
def test_code_that_stays_in_the_kernels(name, last):
    model, accelerator = closed(Layer(KEPT[name], last)), closure.Accelerator()
    with uncompiled(accelerator):
        found = forecast(model)
        with torch.inference_mode():
            inferred = forecast(model)
    assert accelerator.tiers() == {"kernels"}, accelerator.routes()
    assert_close([*found, *inferred], [*forecast(model), found[0]])


def test_a_parameter_that_no_gradient_reaches_gets_none():
    layer = Layer(lambda self, x: x + (self.gain * x).detach(), 1.0, gain=nn.Parameter(torch.ones(1)))
    model, accelerator = closed(layer), closure.Accelerator()
    with uncompiled(accelerator):
        rollout(model, torch.ones(2, 1, 1, 12).double(), 2).sum().backward()
    assert accelerator.tiers() == {"kernels"}
    assert layer.gain.grad is None and layer.first.weight.grad is not None
