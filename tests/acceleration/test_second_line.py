"""The check catches a recording that is wrong, whatever made it so, and leaves no trace."""

import ctypes
import random

import numpy as np
import pytest
import torch
from acceleration_support import Layer, assert_close, assert_equal, closed, forecast, uncompiled

import closure
from closure.acceleration.functions import Functions
from closure.acceleration.instructions import Op
from closure.loops import scan
from closure.rollout import rollout


def mistranslate(monkeypatch, wrong):
    """Lowers sin as `wrong(lowering, the right result, its operand)`."""
    right = Functions.function
    monkeypatch.setattr(
        Functions, "function", lambda s, op, x: wrong(s, right(s, op, x), x) if op == Op.SIN else right(s, op, x)
    )


@pytest.mark.parametrize(
    ("wrong", "what"),
    [
        (lambda s, y, x: s.scaled(y, 1 + 1e-9), "the state"),
        (lambda s, y, x: s.add(s.scaled(y, 1 - 1e-9), s.detach(y), 1e-9), "the gradient"),
        (lambda s, y, x: s.add(y, torch.nan), "NaN"),
    ],
    ids=["value", "gradient", "NaN"],
)
def test_a_small_error_behind_a_last_layer_of_zeros(wrong, what, monkeypatch):
    mistranslate(monkeypatch, wrong)
    model, accelerator = closed(Layer(lambda _, x: x.sin())), closure.Accelerator()
    with uncompiled(accelerator):
        found = forecast(model)
    assert accelerator.tiers() == {"plain"} and what in accelerator.routes()["loop"].reason
    assert_equal(found, forecast(model))


@pytest.mark.parametrize(("size", "mean"), [(1e-6, 0.0), (1.0, 1e3)], ids=["small field", "large mean"])
@pytest.mark.parametrize("error", [0.0, 0.05])
def test_each_channel_is_judged_by_its_own_change(size, mean, error, monkeypatch):
    mistranslate(monkeypatch, lambda s, y, x: s.scaled(y, 1 + error))

    def body(carry, inputs):
        large, small = carry[0].unbind(1)
        return (torch.stack([large.cos(), small + 0.1 * size * large.sin()], 1),), ()

    torch.manual_seed(0)
    state, accelerator = torch.stack([torch.randn(4, 9), mean + size * torch.randn(4, 9)], 1), closure.Accelerator()
    with torch.no_grad(), uncompiled(accelerator):
        scan(body, (state,), (torch.zeros(4, 2),))
    assert accelerator.tiers() == {"plain" if error else "kernels"}


def test_single_precision_code_that_cancels_is_not_declined():
    def body(_, inputs):
        return (), (((inputs[0] * 0.3 + 1000).square() - 1e6).diff(2) / 7,)

    torch.manual_seed(0)
    accelerator = closure.Accelerator()
    with uncompiled(accelerator):
        scan(body, (), (torch.randn(4, 2, 50, requires_grad=True),))
    assert accelerator.tiers() == {"kernels"}


def test_samples_that_blow_up_cost_no_kernels():
    grid, accelerator = closure.Grid(32, 16.0), closure.Accelerator()
    model = closure.ContinuousModel(closure.KuramotoSivashinsky(grid), closure.FixedSolver(closure.ETDRK(4)), 0.5)
    torch.manual_seed(0)
    with uncompiled(accelerator):
        ends = [rollout(model, 3.0**power * torch.randn(3, 1, 1, 32), 1) for power in range(2, 20)]
    assert accelerator.tiers() == {"kernels"} and ends[0].isfinite().all() and ends[-1].isnan().all()


def test_a_spot_check_finds_what_the_guard_cannot_see(caplog):
    hidden = ctypes.c_double(1.0)
    address, accelerator = ctypes.addressof(hidden), closure.Accelerator()
    model = closed(Layer(lambda _, x: x * ctypes.c_double.from_address(address).value, 1.0))
    with uncompiled(accelerator):
        for _ in range(3):
            forecast(model)
        assert accelerator.tiers() == {"kernels"}
        hidden.value = 2.0
        found = [forecast(model), forecast(model)]
    assert_equal(found, [forecast(model)] * 2)
    assert [(x.levelname, x.message) for x in caplog.records] == [("WARNING", accelerator.routes()["loop"].reason)]


def test_checks_leave_weights_gradients_hooks_and_random_streams_alone():
    model, accelerator, calls = closed(Layer(lambda _, x: x.tanh())), closure.Accelerator(), []
    model.equation.network.last.weight.register_hook(calls.append)

    def state():
        streams = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()
        return streams, [(x.tolist(), x._version, x.grad) for x in model.parameters()]

    before = state()
    with uncompiled(accelerator):
        found = [forecast(model) for _ in range(4)]
    assert accelerator.tiers() == {"kernels"} and state() == before and len(calls) == 4
    assert_equal(found[1:], found[:-1])
    assert_close(found[0], forecast(model))
