"""What `Accelerator.routes` reports, and the estimates of memory and time."""

import tracemalloc

import pytest
import torch
from acceleration_support import Layer, assert_equal, closed, forecast, uncompiled

import closure
from closure.acceleration import Route
from closure.loops import scan
from closure.rollout import rollout


def smooth(solver=None):
    return closed(Layer(lambda _, x: x.tanh(), 1.0), solver)


def test_each_label_has_the_slowest_route_of_its_work():
    accelerator, slow = closure.Accelerator(), closed(Layer(lambda _, x: x.cumsum(-1)))
    for label, steps, models in (
        ("fast", 99, [smooth()]),
        ("mixed", 99, [smooth(), slow, smooth()]),
        ("short", 3, [slow]),
    ):
        with accelerator.active(steps, label=label):
            for model in models:
                forecast(model)
    fast, mixed, short = accelerator.routes().values()
    assert fast == Route("kernels", None) and mixed.tier == short.tier == "plain"
    assert "cumsum" in mixed.reason and "too short" in short.reason


def test_switched_off_it_is_plain_everywhere():
    accelerator, model = closure.Accelerator(False), smooth(closure.AdaptiveSolver(closure.RungeKutta("Tsit5")))
    with closure.Accelerator(True).active(), accelerator.active():
        found = forecast(model)
    assert accelerator.routes() == {"loop": Route("plain", "accelerate=false")} and not accelerator.preparation_seconds
    assert_equal(found, forecast(model))


def test_another_device_is_named():
    accelerator = closure.Accelerator(True)
    with accelerator.active():
        scan(lambda carry, inputs: (inputs, ()), (), (torch.zeros(2, 1, device="meta"),))
    assert "META device" in accelerator.routes()["loop"].reason


@pytest.mark.parametrize(
    ("solver", "tier"),
    [
        (closure.AdaptiveSolver(closure.RungeKutta("Tsit5")), "kernels"),
        (closure.FixedSolver(closure.RungeKutta("Euler"), 0.005), "kernels"),
        (closure.FixedSolver(closure.KenCarp47("anderson")), "plain"),
        (closure.AdaptiveSolver(closure.KenCarp47("anderson")), "plain"),
    ],
    ids=["adaptive", "many substeps", "iterations", "adaptive iterations"],
)
def test_a_python_loop_has_the_route_of_its_steps(solver, tier):
    accelerator = closure.Accelerator(True)
    with accelerator.active(), torch.no_grad():
        forecast(smooth(solver), 2)
    route = accelerator.routes()["loop"]
    assert route.tier == tier and (route.reason is None) == (tier == "kernels")


@pytest.mark.parametrize(("cells", "cause"), [(8 * 641, "prime factor 641"), (8 * 6400, "GB in the kernels")])
def test_a_large_spectral_grid_is_declined_before_memory_is_spent(cells, cause, monkeypatch):
    monkeypatch.setattr("closure.acceleration.cost.MOST_BYTES", 10**8)
    equation = closure.CustomEquation(closure.Grid(cells, cells), [0, 0, 0.02], 1.0)
    model = closure.ContinuousModel(equation, closure.FixedSolver(closure.ETDRK(4), 0.05), 0.1)
    past, accelerator = torch.randn(2, 1, 1, cells, dtype=torch.float64), closure.Accelerator(True)
    with uncompiled(closure.Accelerator()):
        forecast(smooth())  # imports are not to be counted
    tracemalloc.start()
    with accelerator.active():
        found = rollout(model, past, 1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert accelerator.tiers() == {"plain"} and cause in accelerator.routes()["loop"].reason and peak < 100e6
    assert_equal(found, rollout(model, past, 1))
