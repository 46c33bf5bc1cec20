"""A recording is dropped when anything that it read has changed, and kept otherwise."""

import sys
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from acceleration_support import Layer, assert_close, closed, forecast, start, uncompiled
from torch import nn

import closure
from closure.acceleration import planning
from closure.errors import SetupError
from closure.loops import differentiating_through
from closure.rollout import rollout
from closure.training.update import Update

GAIN = 1.0
TABLE = {"gain": [1.0]}


@dataclass(slots=True)
class Slotted:
    gain: float = 1.0


def build():
    cell = 1.0

    def set_cell(value):
        nonlocal cell
        cell = value

    def helper(x, gain=1.0):
        return gain * cell * x

    class Network(Layer):
        shared = 1.0

        def activation(self, x):
            return x.tanh()

    def function(self, x):
        numbers = self.number * self.nested.items[0]["gain"] * self.array[1] * self.shared * self.slotted.gain
        numbers *= GAIN * TABLE["gain"][0] * float(self.scalar) * getattr(self, "absent", 1.0) * len(self.members)
        x = numbers * self.buffer * self.activation(helper(x)) * torch.from_numpy(self.profile)
        return self.inner(x) * (1 if self.training else 2)

    network = Network(
        function, 1.0, number=1.0, nested=SimpleNamespace(items=[{"gain": 1.0}]), array=np.ones(2), members={1},
        slotted=Slotted(), profile=np.ones(12), inner=nn.Conv1d(2, 2, 1), set_cell=set_cell, helper=helper, history=[],
    )  # fmt: skip
    network.register_buffer("buffer", torch.ones(12))
    network.register_buffer("scalar", torch.ones(()))
    network.first.bias.requires_grad_(False)
    return closed(network), network


def without_bias(layer, x):
    return nn.functional.conv1d(x, layer.weight)


CHANGES = {
    "number": lambda n, _: setattr(n, "number", 2.0),
    "nested": lambda n, _: n.nested.items[0].update(gain=2.0),
    "list": lambda n, _: n.nested.items.insert(0, {"gain": 2.0}),
    "set": lambda n, _: n.members.add(2),
    "slot": lambda n, _: setattr(n.slotted, "gain", 2.0),
    "array": lambda n, _: n.array.fill(2),
    "array behind a tensor": lambda n, _: n.profile.fill(2),
    "class attribute": lambda n, _: setattr(type(n), "shared", 2.0),
    "shadowed class attribute": lambda n, _: setattr(n, "shared", 2.0),
    "new attribute": lambda n, _: setattr(n, "absent", 2.0),
    "cell": lambda n, _: n.set_cell(2.0),
    "default": lambda n, _: setattr(n.helper, "__defaults__", (2.0,)),
    "global": lambda _, patch: patch.setattr(sys.modules[__name__], "GAIN", 2.0),
    "inside a global": lambda _, patch: patch.setitem(TABLE, "gain", [2.0]),
    "method of the class": lambda n, _: setattr(type(n), "activation", lambda _, x: x.sin()),
    "method of the instance": lambda n, _: setattr(n, "activation", torch.sin),
    "method of torch's": lambda _, patch: patch.setattr(nn.Conv1d, "forward", without_bias),
    "buffer in place": lambda n, _: n.buffer.mul_(2),
    "buffer by data": lambda n, _: n.buffer.data.mul_(2),
    "data of a buffer": lambda n, _: setattr(n.buffer, "data", 2 * n.buffer),
    "rebound buffer": lambda n, _: setattr(n, "buffer", 2 * n.buffer),
    "buffer read as a number": lambda n, _: n.scalar.data.fill_(2),
    "weight": lambda n, _: n.inner.weight.data.mul_(2),
    "frozen weight": lambda n, _: n.first.bias.data.add_(1),
    "replaced parameter": lambda n, _: setattr(n.inner, "bias", nn.Parameter(n.inner.bias + 1)),
    "replaced layer": lambda n, _: setattr(n, "inner", nn.Tanh()),
    "eval": lambda n, _: n.eval(),
    "unfrozen": lambda n, _: n.first.bias.requires_grad_(),
    "frozen": lambda n, _: n.inner.bias.requires_grad_(False),
    "forward hook": lambda n, _: n.inner.register_forward_hook(lambda _, __, output: 2 * output),
    "global hook": lambda _, patch: patch.setitem(nn.modules.module._global_forward_hooks, -1, lambda _, __, y: y / 2),
    "parameter hook": lambda n, _: n.inner.weight.register_hook(lambda gradient: 2 * gradient),
    "parametrisation": lambda n, _: nn.utils.parametrize.register_parametrization(n.inner, "weight", nn.Tanh()),
    "another dtype and back": lambda n, _: n.half().double(),
}  # fmt: skip


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_seen(name, monkeypatch):
    (model, network), accelerator = build(), closure.Accelerator()
    with uncompiled(accelerator):
        before = [forecast(model) for _ in range(2)][-1]  # the next call is one without a spot check
        CHANGES[name](network, monkeypatch)
        found = forecast(model)
    assert accelerator.tiers() == {"kernels"}, accelerator.routes()
    assert_close(found, forecast(model))
    assert len(found) != len(before) or not all(map(torch.equal, found, before, strict=True))


def test_a_name_that_is_computed_is_followed():
    layer = Layer(lambda self, x: x * getattr(self, f"gain{x.shape[1]}"), 1.0, gain2=1.0)
    model, accelerator = closed(layer), closure.Accelerator()
    with uncompiled(accelerator):
        forecast(model), forecast(model)
        layer.gain2 = 3.0
        found = forecast(model)
    assert accelerator.tiers() == {"kernels"}
    assert_close(found, forecast(model))


def test_modes_that_alternate_and_attributes_that_are_not_read_cost_no_preparation():
    layer = Layer(lambda self, x: x * self.gain * (1 + self.training), 1.0, gain=1.5, history=[])
    model, accelerator = closed(layer), closure.Accelerator()
    with uncompiled(accelerator):
        for turn in range(12):
            model.train(turn % 2 == 0)
            layer.history.append(turn)
            layer.gain = float("1.5")
            forecast(model)
    (planner,) = accelerator._planners.values()
    assert [plan.calls for plan in planner.plans] == [6, 6] and len(accelerator.programs()) == 2


def test_a_declined_model_returns_to_the_kernels_when_the_cause_is_gone():
    model, accelerator = (
        closed(Layer(lambda self, x: self.norm(x * 0 + 1) * x, 1.0, norm=nn.Dropout())),
        closure.Accelerator(),
    )
    for label in ("train", "eval"):
        with uncompiled(accelerator, label):
            forecast(model.train(label == "train"))
    assert {label: route.tier for label, route in accelerator.routes().items()} == {"train": "plain", "eval": "kernels"}


def test_a_model_that_changes_before_every_rollout_is_not_recorded_for_ever(monkeypatch):
    monkeypatch.setattr(planning, "ALLOWANCE", 2 * planning.COST_OF_BUILDING)
    layer = Layer(lambda self, x: x * self.gain, 1.0)
    model, accelerator = closed(layer), closure.Accelerator()
    for turn in range(6):
        layer.gain = 1.0 + turn
        with uncompiled(accelerator):
            found = forecast(model)
        assert_close(found, forecast(model))
    assert len(accelerator.programs()) == 2 and "Layer.gain" in accelerator.routes()["loop"].reason


@pytest.mark.parametrize("when", [0, 2])
def test_a_hook_masks_weights_during_training(when):
    layer, accelerator, seen = Layer(lambda _, x: x.tanh()), closure.Accelerator(), []
    model = closed(layer)
    update = Update(model, closure.Stage(updates=1, optimiser="adam"))
    data = closure.Trajectories(start().repeat(1, 3, 1, 1), model.dt, torch.zeros(4))
    with uncompiled(accelerator):
        for index in range(4):
            if index == when:
                layer.last.weight.register_hook(lambda gradient: gradient * torch.tensor([[0], [1]]))
                layer.last.bias.register_post_accumulate_grad_hook(seen.append)
            update(data)
    assert accelerator.tiers() == {"kernels"} and len(seen) == 4 - when
    assert layer.last.weight.grad[0, 0] == 0 != layer.last.weight.grad[0, 1]
    assert when or layer.last.weight[0, 0] == 0


@pytest.mark.parametrize("arrangement", ["gaps", "tied", "frozen", "outside", "complex", "moved"])
def test_any_arrangement_of_the_parameter_vector(arrangement):
    def function(self, x):
        return self.twin(self.inner(x).tanh()) * (self.phase.real if arrangement == "complex" else 1)

    def gradients(accelerator):
        torch.manual_seed(0)
        layer = Layer(function, 1.0, inner=nn.Conv1d(2, 2, 1), twin=nn.Conv1d(2, 2, 1))
        model = closed(layer)
        if arrangement == "tied":
            layer.twin.weight = layer.inner.weight
        layer.inner.bias.requires_grad_(arrangement != "frozen")
        vector = torch.zeros(200, dtype=torch.float64)[8:]
        vector.grad = torch.zeros_like(vector)
        trained = [x for x in model.parameters() if x.requires_grad]
        for index, x in enumerate(trained[arrangement == "outside" :]):
            place = slice(16 * index, 16 * index + x.numel())
            x.data, x.grad = vector[place].view_as(x).copy_(x.data), vector.grad[place].view_as(x)
        layer.phase = nn.Parameter(torch.view_as_complex(vector[-2:].fill_(0.5)))
        layer.phase.grad = torch.view_as_complex(vector.grad[-2:])
        with uncompiled(accelerator), differentiating_through(vector.requires_grad_()):
            for turn in range(3):
                if arrangement == "moved" and turn == 2:
                    layer.inner.weight.data = 2 * layer.inner.weight.data
                rollout(model, start(), 2).square().sum().backward()
        return [vector.grad, *(x.grad for x in trained)]

    accelerator = closure.Accelerator()
    assert_close(gradients(accelerator), gradients(closure.Accelerator(False)))
    assert accelerator.tiers() == {"kernels"}


def test_a_second_derivative_is_refused():
    model, past = closed(Layer(lambda _, x: x.tanh(), 1.0)), start().requires_grad_()
    with uncompiled(closure.Accelerator()):
        total = rollout(model, past, 2).sum()
    with pytest.raises(SetupError, match="accelerate=false"):
        torch.autograd.grad(total, past, create_graph=True)


def forward_mode(function, x):
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(x, torch.ones_like(x))
        return torch.autograd.forward_ad.unpack_dual(function(dual)).tangent


@pytest.mark.parametrize(
    "transform",
    [
        forward_mode,
        lambda f, x: torch.func.jacfwd(f)(x),
        lambda f, x: torch.func.hessian(lambda y: f(y).sum())(x),
        lambda f, x: torch.func.vmap(f)(torch.stack([x, 2 * x])),
        lambda f, x: torch.autograd.grad(torch.utils.checkpoint.checkpoint(f, x, use_reentrant=False).sum(), x),
    ],
    ids=["forward mode", "jacfwd", "hessian", "vmap", "checkpoint"],
)
def test_transforms_give_plain_results(transform):
    model, accelerator = closed(Layer(lambda _, x: x.tanh(), 1.0)), closure.Accelerator()

    def function(past):
        return rollout(model, past, 2)

    with uncompiled(accelerator):
        function(start(2))
        found = transform(function, start(2).requires_grad_())
    assert accelerator.routes()["loop"].tier == "plain"
    assert_close(found, transform(function, start(2).requires_grad_()))
