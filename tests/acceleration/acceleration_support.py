"""Comparisons with plain PyTorch, each of which also asserts the route."""

import torch
from torch import nn

import closure
from closure.rollout import rollout

DTYPES = [torch.float32, torch.float64]
TOLERANCE = {torch.float32: 2e-4, torch.float64: 1e-11}
GRID = closure.Grid(12, 12.0)


def values_and_gradients(run, leaves):
    values = run()
    cotangent = torch.arange(values.numel(), dtype=values.dtype).cos().view(values.shape)
    return [values.detach(), *torch.autograd.grad(values, leaves, cotangent, materialize_grads=True)]


def compare(run, leaves, dtype, tier="kernels"):
    """`run` gives a tensor; it and its gradients must not depend on the accelerator."""
    expected, accelerator = values_and_gradients(run, leaves), closure.Accelerator(True)
    with accelerator.active(), torch.no_grad():
        without_gradient = run()
    with accelerator.active():
        found = values_and_gradients(run, leaves)
    assert accelerator.tiers() == {tier}, accelerator.routes()
    size = torch.cat([x.flatten() for x in expected[1:]]).norm()
    for ours, theirs in zip([without_gradient, *found], [expected[0], *expected], strict=True):
        assert (ours - theirs).norm() <= TOLERANCE[dtype] * (theirs.norm() + 1e-2 * size)


def uncompiled(accelerator, label="loop"):
    """Plans enough work for the kernels, and too little for torch.compile."""
    return accelerator.active(1000, label=label)


class Layer(nn.Module):
    """`function(self, x)` between two convolutions, of which the last starts at zero and so hides it."""

    def __init__(self, function, last=0.0, **attributes):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.last, self.function = nn.Conv1d(1, 2, 1), nn.Conv1d(2, 1, 1), function
        self.last.weight.data *= last
        for name, value in attributes.items():
            setattr(self, name, value)

    def forward(self, u):
        return self.last(self.function(self, self.first(u)))


class Doubled(torch.autograd.Function):
    """The identity, with a backward pass that a recording of its operations would lose."""

    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, cotangent):
        return 2 * cotangent


def closed(network, solver=None):
    equation = closure.ClosedEquation(closure.Lorenz96(GRID, 1.0), network)
    return closure.ContinuousModel(
        equation, solver or closure.FixedSolver(closure.RungeKutta("Midpoint")), 0.1
    ).double()


def start(batch=4):
    return torch.randn(batch, 1, 1, 12, dtype=torch.float64, generator=torch.Generator().manual_seed(1))


def forecast(model, steps=3, batch=4, **options):
    """With the gradients of the parameters, where they are on."""
    trained = [x for x in model.parameters() if x.requires_grad]
    if not torch.is_grad_enabled():
        return [rollout(model, start(batch), steps, **options)]
    return values_and_gradients(lambda: rollout(model, start(batch), steps, **options), trained)


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, rtol=1e-10, atol=1e-12)


def assert_equal(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True)
