"""Code that the kernels do not cover must still give the plain result."""

import logging

import pytest
import torch
from acceleration_support import Doubled, Layer, assert_close, closed, forecast

import closure
from closure.loops import scan


def gradient_and_values(function, accelerator, steps=100):
    x = torch.randn(4, 8, generator=torch.Generator().manual_seed(0), requires_grad=True)

    def body(carry, inputs):
        return (function(carry[0]) + inputs[0],), ()

    with accelerator.active(steps):
        (end,), _ = scan(body, (x,), (torch.ones(4, 3, 1),))
    return end, *torch.autograd.grad(end.square().sum(), x)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.cumsum(1),
        lambda x: x - x.mean(0),
        lambda x: x * 2 if x.sum() > 0 else x,
        lambda x: x * torch.tensor(x.detach().tolist()),
        Doubled.apply,
    ],
    ids=["unknown operation", "samples interact", "branch", "leaves torch", "custom backward"],
)
def test_what_cannot_be_recorded_runs_plainly(function):
    accelerator = closure.Accelerator()
    found = gradient_and_values(function, accelerator)
    assert accelerator.tiers() == {"plain"}
    torch.testing.assert_close(found, gradient_and_values(function, closure.Accelerator(False)))


def test_a_short_run_prepares_nothing():
    accelerator = closure.Accelerator()
    gradient_and_values(torch.tanh, accelerator, steps=3)
    assert accelerator.tiers() == set()


def test_a_long_run_gives_unknown_operations_to_torch_compile():
    accelerator = closure.Accelerator(True)
    found = gradient_and_values(torch.atan, accelerator)
    assert accelerator.tiers() == {"torch.compile"}
    torch.testing.assert_close(found, gradient_and_values(torch.atan, closure.Accelerator(False)))


class Bent(torch.nn.PReLU):
    def forward(self, x):
        return (self.weight * x).atan()


def test_a_compiled_step_sees_new_weights_and_attributes():
    layer = Layer(lambda self, x: self.gain * self.norm(x) + x, 1.0, gain=1.0, norm=Bent())
    model, accelerator = closed(layer), closure.Accelerator(True)
    for gain in (1.0, 1.0, 2.0):
        layer.gain = gain
        layer.norm.weight.data += 0.5
        with accelerator.active():
            found = forecast(model)
        assert_close(found, forecast(model))
    assert accelerator.tiers() == {"torch.compile"} and "norm (Bent)" in accelerator.routes()["loop"].reason


def test_without_a_compiler_the_run_goes_on_and_says_so_once(caplog):
    from torch._inductor import config

    accelerator = closure.Accelerator(True)
    with (
        config.patch({"cpp.cxx": ("no-such-compiler",), "force_disable_caches": True}),
        caplog.at_level(logging.WARNING),
    ):
        found = gradient_and_values(torch.asinh, accelerator)
    assert accelerator.tiers() == {"plain"}
    (line,) = (record.getMessage() for record in caplog.records if record.name.startswith("closure"))
    assert "uncompiled" in line and "\n" not in line
    torch.testing.assert_close(found, gradient_and_values(torch.asinh, closure.Accelerator(False)))
