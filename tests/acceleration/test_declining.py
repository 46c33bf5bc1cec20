"""Code that no recording can hold gives exactly plain PyTorch's numbers, and is told why it is slow."""

import copy
import itertools
import logging
import pickle
import random
import time
from functools import lru_cache

import numpy as np
import pytest
import torch
from acceleration_support import GRID, Doubled, Layer, assert_close, assert_equal, closed, forecast, start, uncompiled
from scipy import special
from torch import nn
from torch.utils import dlpack

import closure
from closure.rollout import rollout


def hooked(_, x):
    if x.requires_grad:
        x.register_hook(lambda gradient: 2 * gradient)
    return x


def slope(_, x):
    with torch.enable_grad():
        y = x.detach().requires_grad_()
        return x * torch.autograd.grad(y.sin().sum(), y)[0]


def into_numpy(_, x):
    array = np.zeros(x.shape)
    torch.from_numpy(array).copy_(x.detach())
    return x * torch.tensor(array)


def late_counter(self, x):
    self.calls += 1
    return x * (1 + (self.calls > 100))


def logged(self, x):
    self.log.append(1)
    return x * len(self.log)


def class_counter(self, x):
    type(self.thing).calls += 1
    return x * self.thing.calls


def array_counter(self, x):
    self.array[0] += 1
    return x * self.array[0]


def remembers(self, x):
    last, self.memory = self.memory, x.detach()
    return x if last is None else x + last


def with_closure():
    calls = 0

    def count(_, x):
        nonlocal calls
        calls += 1
        return x * calls

    return count


def with_hook():
    layer = Layer(lambda self, x: x * len(self.log), 1.0, log=[])
    layer.first.register_forward_hook(lambda *_: layer.log.append(1))
    return layer


def with_backward_hook():
    layer = Layer(lambda _, x: x, 1.0)
    layer.last.register_full_backward_hook(lambda _, given, __: (2 * given[0],))
    return layer


def ticking():
    layer = Layer(lambda self, x: x * self.ticks.add_(1).item(), 1.0)
    layer.register_buffer("ticks", torch.zeros(()))
    return layer


def hidden(function, **attributes):
    return lambda: Layer(function, **copy.deepcopy(attributes))


def visible(function, **attributes):
    return hidden(function, last=1.0, **attributes)


OUT, SAMPLES, GRADIENTS, RANDOM, WRITES = "out of PyTorch", "each sample", "gradients itself", "random", "writes"
CASES = {
    "numpy": (hidden(lambda _, x: x * torch.from_numpy(np.sin(x.detach().numpy()))), OUT),
    "array": (hidden(lambda _, x: x * torch.tensor(np.asarray(x.detach()))), OUT),
    "scipy": (visible(lambda _, x: x * special.erf(x.detach())), OUT),
    "tolist": (hidden(lambda _, x: x * x.new_tensor(x.tolist())), OUT),
    "item of a weight": (hidden(lambda self, x: x * self.first.bias[0].item()), OUT),
    "branch": (hidden(lambda _, x: x if x[0, 0, 0] > 0 else -x), OUT),
    "equal": (hidden(lambda _, x: x * torch.equal(x, x)), OUT),
    "list of tensors": (hidden(lambda _, x: x * torch.tensor([x.detach()[0, 0, 0]])), OUT),
    "dlpack": (hidden(lambda _, x: x * torch.from_dlpack(x.detach())), OUT),
    "capsule": (hidden(lambda _, x: x * torch.from_dlpack(dlpack.to_dlpack(x.detach()))), OUT),
    "pointer": (hidden(lambda _, x: x * bool(x.data_ptr())), OUT),
    "pickle": (hidden(lambda _, x: x * pickle.loads(pickle.dumps(x.detach()))), OUT),
    "deep copy": (hidden(lambda _, x: x * copy.deepcopy(x.detach())), OUT),
    "memory of NumPy's": (hidden(into_numpy), OUT),
    "sum": (hidden(lambda _, x: x * x.sum()), SAMPLES),
    "mean": (hidden(lambda _, x: x - x.mean(0)), SAMPLES),
    "max": (hidden(lambda _, x: x / x.abs().max()), SAMPLES),
    "first sample": (hidden(lambda _, x: x * x[0]), SAMPLES),
    "roll": (hidden(lambda _, x: x.roll(1, 0)), SAMPLES),
    "flat roll": (hidden(lambda _, x: x.roll(1)), SAMPLES),
    "flip": (hidden(lambda _, x: x.flip(0)), SAMPLES),
    "scrambling reshape": (hidden(lambda _, x: x.transpose(0, 1).reshape(x.shape)), SAMPLES),
    "constant for each sample": (hidden(lambda _, x: x * torch.arange(len(x)).view(-1, 1, 1)), SAMPLES),
    "weight for each sample": (hidden(lambda self, x: x * self.gain, gain=nn.Parameter(torch.ones(4, 1, 1))), SAMPLES),
    "length as a number": (hidden(lambda _, x: x / len(x)), "uses the size of the batch"),
    "length in a branch": (hidden(lambda _, x: x if len(x) < 4 else -x), "uses the size of the batch"),
    "mask": (visible(lambda _, x: x * x[x > 0].mean()), "shape depends on values"),
    "autograd.Function": (hidden(lambda _, x: Doubled.apply(x)), GRADIENTS),
    "tensor hook": (hidden(hooked), GRADIENTS),
    "backward hook": (with_backward_hook, GRADIENTS),
    "autograd.grad": (hidden(slope), GRADIENTS),
    "torch.func": (hidden(lambda _, x: torch.func.jvp(torch.sin, (x,), (x,))[1]), GRADIENTS),
    "torch noise": (visible(lambda _, x: x + torch.randn_like(x)), RANDOM),
    "dropout": (visible(lambda self, x: self.drop(x), drop=nn.Dropout()), RANDOM),
    "NumPy noise": (visible(lambda _, x: x + np.random.normal()), RANDOM),
    "Python noise": (visible(lambda _, x: x + random.random()), RANDOM),
    "NumPy generator": (visible(lambda self, x: x + self.rng.normal(), rng=np.random.default_rng(0)), "Layer.rng"),
    "fresh generator": (visible(lambda _, x: x + 0 * np.random.default_rng().normal()), RANDOM),
    "clock": (visible(lambda _, x: x * bool(time.time())), "clock"),
    "late counter": (visible(late_counter, calls=98), "Layer.calls"),
    "log": (visible(logged, log=[]), "Layer.log"),
    "class counter": (lambda: Layer(class_counter, 1.0, thing=type("Thing", (), {"calls": 0})()), "Thing.calls"),
    "array counter": (visible(array_counter, array=np.zeros(1)), "Layer.array"),
    "closure counter": (lambda: Layer(with_closure(), 1.0), "calls"),
    "iterator": (lambda: Layer(lambda self, x: x * next(self.n), 1.0, n=itertools.count()), "Layer.n"),
    "cycle": (lambda: Layer(lambda self, x: x * next(self.n), 1.0, n=map(abs, itertools.cycle([1, -2]))), "Layer.n"),
    "list iterator": (lambda: Layer(lambda self, x: x * next(self.n), 1.0, n=iter([1, 2] * 99)), "Layer.n"),
    "generator": (lambda: Layer(lambda self, x: x * next(self.n), 1.0, n=(i for i in range(99))), "Layer.n"),
    "memory": (visible(remembers, memory=None), "Layer.memory"),
    "forward hook": (with_hook, "Layer.log"),
    "buffer": (ticking, WRITES),
    "BatchNorm": (visible(lambda self, x: self.norm(x), norm=nn.BatchNorm1d(2)), WRITES),
    "rounding_mode": (hidden(lambda _, x: x.div(0.3, rounding_mode="floor") * x), "rounding_mode"),
    "long": (hidden(lambda _, x: x * x.long()), "torch.int64"),
    "float": (hidden(lambda _, x: x.float().double()), "torch.float32"),
    "half": (hidden(lambda _, x: x.half().double()), "torch.float16"),
    "dtype of a sum": (hidden(lambda _, x: x * x.sum(-1, keepdim=True, dtype=torch.float32)), "torch.float32"),
    "beta": (hidden(lambda _, x: torch.addmm(x[:, 0], x[:, 1], torch.eye(12).to(x), beta=2)[:, None] * x), "beta"),
}


def history(build, accelerator, solver=None, **options):
    """The results of some forecasts, and all that they leave behind."""
    model, results = closed(build(), solver), []
    np.random.seed(0)
    random.seed(0)
    with uncompiled(accelerator):
        for steps in (1, 3, 2):
            results += forecast(model, steps, **options)
    return [*results, *model.buffers(), torch.rand(1), torch.tensor([np.random.rand(), random.random()])]


@pytest.mark.parametrize("name", CASES)
def test_it_runs_plainly_and_one_line_says_why(name, caplog):
    (build, cause), accelerator = CASES[name], closure.Accelerator()
    with caplog.at_level(logging.INFO, "closure"):
        found = history(build, accelerator)
    assert_equal(found, history(build, closure.Accelerator(False)))
    route = accelerator.routes()["loop"]
    assert accelerator.tiers() == {"plain"} and cause in route.reason
    assert route.reason.startswith("equation.network")
    assert caplog.messages == [route.reason] and "\n" not in route.reason


def test_a_single_step_that_reads_a_huge_table_runs_plainly(monkeypatch):
    monkeypatch.setattr("closure.acceleration.snapshot.MOST_OBJECTS", 2000)
    build, accelerator = visible(lambda self, x: x * self.table[7], table=list(range(3000))), closure.Accelerator()
    assert_equal(history(build, accelerator), history(build, closure.Accelerator(False)))
    assert "Python objects" in accelerator.routes()["loop"].reason


@pytest.mark.parametrize("name", ["log", "BatchNorm", "torch noise", "NumPy generator", "numpy", "sum"])
@pytest.mark.parametrize("substeps", [2, 10])
def test_inner_scans_are_as_plain(name, substeps):
    solver, accelerator = closure.FixedSolver(closure.RungeKutta("Euler"), 0.1 / substeps), closure.Accelerator()
    found = history(CASES[name][0], accelerator, solver)
    assert accelerator.tiers() == {"plain"}
    assert_equal(found, history(CASES[name][0], closure.Accelerator(False), solver))


@pytest.mark.parametrize("name", ["BatchNorm", "dropout"])
def test_a_checkpoint_repeats_effects_as_it_does_plainly(name):
    found, expected = (history(CASES[name][0], closure.Accelerator(mode), checkpoint=True) for mode in ("auto", False))
    assert_equal(found, expected)


@pytest.mark.parametrize("name", ["numpy", "log", "torch noise", "sum"])
def test_torch_compile_is_not_given_them(name):
    accelerator, models = closure.Accelerator(True), []
    for active in (accelerator.active(), closure.Accelerator(False).active()):
        with active:
            models.append(forecast(closed(CASES[name][0]())))
    assert accelerator.tiers() == {"plain"}
    assert_equal(*models)


def test_equal_samples_do_not_hide_a_mean_over_them():
    model, accelerator = closed(Layer(lambda _, x: x.mean(0).expand_as(x), 1.0)), closure.Accelerator()
    with uncompiled(accelerator):
        rollout(model, start(1).expand(4, -1, -1, -1), 2)
        found = forecast(model)
    assert accelerator.tiers() == {"plain"}
    assert_equal(found, forecast(model))


def test_a_branch_that_only_a_larger_batch_takes_is_seen():
    model, accelerator = closed(Layer(lambda _, x: x if len(x) < 9 else -x, 1.0)), closure.Accelerator()
    for batch, tier in ((1, "kernels"), (5, "kernels"), (9, "plain")):
        with uncompiled(accelerator, str(batch)):
            found = forecast(model, batch=batch)
        assert accelerator.routes()[str(batch)].tier == tier
        assert_close(found, forecast(model, batch=batch))


@pytest.mark.parametrize(
    "forcing", [np.sin, lambda t: torch.as_tensor(np.interp(t.numpy(), [0, 1, 9], [0, 1, -1]))], ids=["sin", "table"]
)
@pytest.mark.filterwarnings("ignore:__array_wrap__")
def test_a_forcing_from_numpy_is_not_frozen(forcing):
    class Forced(closure.Equation):
        def explicit(self, t, u):
            return forcing(t) * torch.ones_like(u)

    model = closure.ContinuousModel(Forced(GRID), closure.FixedSolver(closure.RungeKutta("RK4")), 0.125)
    with closure.Accelerator(True).active():
        end = rollout(model, torch.zeros(2, 1, 1, 12, dtype=torch.float64), 72)[:, -1]
    torch.testing.assert_close(
        end, torch.full_like(end, 1 - np.cos(9) if forcing is np.sin else 0.5), rtol=0, atol=1e-6
    )


def test_the_reason_names_the_layer_the_line_and_the_remedy():
    accelerator = closure.Accelerator()
    history(lambda: nn.Sequential(CASES["tensor hook"][0]()), accelerator)
    line = hooked.__code__.co_firstlineno + 2
    assert accelerator.routes()["loop"].reason == (
        f"equation.network.0 (Layer) at test_declining.py line {line} takes or changes gradients itself "
        "(register_hook). To run in the fast kernels, leave gradients to autograd, outside the step."
    )


def own_cache(self, x):
    if self.k is None:
        self.k = torch.linspace(0, 1, 12, dtype=x.dtype)
    return self.k * x


def cache_by_batch(self, x):
    if self.k is None or len(self.k) != len(x):
        self.k = torch.full_like(x, 0.5)
    return self.k * x


def with_lru_cache():
    profile = lru_cache(lambda cells: torch.linspace(0, 1, cells))
    return Layer(lambda _, x: profile(12) * x, 1.0)


CACHES = {
    "own": visible(own_cache, k=None),
    "by batch": visible(cache_by_batch, k=None),
    "dict": visible(lambda self, x: x * self.k.setdefault(x.dtype, torch.linspace(0, 1, 12)), k={}),
    "lru_cache": with_lru_cache,
    "lazy layer": lambda: Layer(lambda self, x: self.lazy(x), 1.0, lazy=nn.LazyConv1d(2, 1)),
}


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("name", CACHES)
def test_a_cache_keeps_the_kernels_and_changes_no_bit(name, steps):
    model, results = closed(CACHES[name]()), []
    for accelerator in (closure.Accelerator(), closure.Accelerator()):
        with uncompiled(accelerator):
            results.append(forecast(model, steps))
        assert accelerator.tiers() == {"kernels"}, accelerator.routes()
    assert_equal(*results)
    assert_close(results[0], forecast(model, steps))


@pytest.mark.parametrize("steps", [1, 3])
def test_a_first_call_that_differs_from_the_rest_is_kept(steps):
    def first_differs(self, x):
        factor, self.factor = self.factor, 1.0
        return factor * x

    results = []
    for accelerator in (closure.Accelerator(), closure.Accelerator(False)):
        model = closed(Layer(first_differs, 1.0, factor=5.0))
        with uncompiled(accelerator):
            results.append([forecast(model, steps), forecast(model, steps)])
    assert_close(*results)
