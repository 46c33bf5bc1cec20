"""The training loop on a problem whose answer is known: du/dt = -rate * u."""

import io
import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import closure
from closure.training.batches import Batches
from closure.training.update import Update

TRUE_RATE, DT = 0.7, 0.1
STAGE = closure.Stage(unroll=3, updates=300, batch_size=8, optimiser="adam", learning_rate=0.05, validate_every=20)


class Decay(nn.Module):
    def __init__(self):
        super().__init__()
        self.rate = nn.Parameter(torch.zeros(2, dtype=torch.float64))

    def forward(self, u):
        return -self.rate.sum() * u


def model():
    equation = closure.ClosedEquation(closure.Burgers(closure.Grid(4, 1.0)), Decay(), physics=False)
    return closure.ContinuousModel(equation, closure.FixedSolver(closure.RungeKutta("RK4")), DT)


def data(rate=TRUE_RATE, trajectories=6, length=13):
    start = torch.randn(trajectories, 1, 1, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    snapshots = start * torch.exp(-rate * DT * torch.arange(length, dtype=torch.float64)).view(-1, 1, 1)
    return closure.Trajectories(snapshots, DT, torch.zeros(trajectories, dtype=torch.float64), -rate * snapshots)


def rate_of(trainer):
    return trainer.model.equation.network.rate.sum().item()


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"optimiser": "soap"},
        {"optimiser": "full_soap", "ramp": True, "clip": 1.0},
        {"objective": "derivative"},
        {"objective": "derivative", "labels": "finite_difference"},
        {"updates": None, "epochs": 100, "teacher_forcing": 5, "validation_metric": "rmse"},
    ],
)
def test_training_finds_the_true_rate(changes):
    trainer = closure.Trainer(model(), replace(STAGE, **changes), data(), data())
    trainer.fit()
    assert rate_of(trainer) == pytest.approx(TRUE_RATE, abs=1e-3)


@given(length=st.integers(5, 20), unroll=st.integers(1, 4), batch=st.integers(1, 9))
def test_an_epoch_visits_each_window_once_and_windows_share_end_points(length, unroll, batch):
    source = replace(data(length=length), start_times=100.0 * torch.arange(6, dtype=torch.float64))
    batches = Batches(closure.Stage(unroll=unroll, epochs=2, batch_size=batch), model(), source, [0])
    seen = torch.cat([batches(i)[0].start_times for i in range(batches.total // 2, batches.total)])
    expected = [100 * i + DT * start for i in range(6) for start in range(0, length - unroll, unroll)]
    assert sorted(seen.tolist()) == pytest.approx(expected)


def test_the_ramp_ends_at_the_full_unroll_and_can_be_switched_off():
    for ramp, first in ((0.9, 2), (False, 12)):
        batches = Batches(replace(STAGE, unroll=12, ramp=ramp), model(), data(), [0])
        lengths = [batches(i)[0].length - 1 for i in range(batches.total)]
        assert lengths == sorted(lengths) and (lengths[0], lengths[-1]) == (first, 12)


def test_the_teacher_forcing_schedule_is_the_thesis_one():
    stage = replace(STAGE, teacher_forcing=100)
    assert [stage.teacher_rate(i) for i in (0, 250, 750)] == pytest.approx([0.99331, 0.5, 4.5398e-5], rel=1e-4)


def test_clipping_scales_only_long_gradients():
    norms = []
    for clip in (None, 1e-3, 1e3):
        update = Update(model(), replace(STAGE, clip=clip))
        update(data())
        norms.append(update.vector.grad.norm().item())
    assert norms[0] > 1e-3 and norms[1:] == pytest.approx([1e-3, norms[0]])


@pytest.mark.parametrize("optimiser", ["adam", "soap"])
@pytest.mark.parametrize("poison", [math.nan, math.inf])
def test_no_step_is_taken_on_a_gradient_that_is_not_finite(optimiser, poison):
    update = Update(model(), replace(STAGE, optimiser=optimiser))
    update.parameters[0].register_hook(lambda gradient: gradient * poison)
    assert all(update(data()).isnan() for _ in range(3))
    assert not update.vector.any() and not update.optimiser.state


def test_a_run_that_diverges_ends_and_keeps_its_best_weights():
    train = data()
    trainer = closure.Trainer(model(), STAGE, train, data())
    for progress in trainer.steps():
        if progress.updates == 100:
            best = trainer.weights()
            train.snapshots.fill_(math.nan)
    assert trainer.progress.diverged and trainer.progress.updates < 200
    assert all(torch.equal(value, trainer.weights()[name]) for name, value in best.items())
    assert all(value.isfinite().all() for value in trainer.best_weights.values())


def test_patience_stops_early_at_the_weights_that_validation_prefers():
    stage = replace(STAGE, learning_rate=0.005, schedule="constant", validate_every=1, patience=10)
    trainer = closure.Trainer(model(), stage, data(), data(rate=0.3))
    trainer.fit()
    assert trainer.progress.updates == trainer.progress.best_update + 10
    assert rate_of(trainer) == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize("optimiser", ["adam", "soap", "full_soap"])
@pytest.mark.parametrize("pause", [30, 60, 70])
def test_a_resumed_run_of_two_stages_equals_an_unbroken_one(optimiser, pause):
    second = replace(STAGE, updates=60, optimiser=optimiser, input_noise=0.01)
    stages = [replace(second, objective="derivative"), second]
    unbroken, paused, resumed = (closure.Trainer(model(), stages, data(), data()) for _ in range(3))
    unbroken.fit()
    next(progress for progress in paused.steps() if progress.updates == pause)
    file = io.BytesIO()
    torch.save(paused.state_dict(), file)
    resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    resumed.fit()
    assert rate_of(resumed) == rate_of(unbroken)
    assert resumed.progress == unbroken.progress


def test_adam_takes_the_steps_of_pytorch_adam():
    update, reference = Update(model(), STAGE), model()
    optimiser = torch.optim.Adam(reference.parameters(), STAGE.learning_rate)
    for _ in range(5):
        update(data())
        optimiser.zero_grad()
        update.objective(reference, data()).backward()
        optimiser.step()
    torch.testing.assert_close(update.model.state_dict(), reference.state_dict())


@pytest.mark.parametrize("optimiser", ["adam", "soap", "full_soap"])
def test_weights_do_not_depend_on_the_number_of_threads(optimiser):
    snapshots = torch.randn(4, 6, 1, 32, generator=torch.Generator().manual_seed(0))
    noise, before, weights = closure.Trajectories(snapshots, 0.1, torch.zeros(4)), torch.get_num_threads(), []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        torch.manual_seed(0)
        trained = closure.DiscreteModel(closure.ConvNet(closure.Grid(32, 1.0), square=True), 0.1)
        with closure.Accelerator(True).active():
            closure.Trainer(trained, closure.Stage(unroll=2, updates=45, optimiser=optimiser), noise, noise).fit()
        weights.append(trained.state_dict())
    torch.set_num_threads(before)
    torch.testing.assert_close(*weights, rtol=0, atol=0)


@pytest.mark.parametrize("metric", ["loss", "rmse"])
@pytest.mark.parametrize("rate", [3.0, 1e6], ids=["worse", "not finite"])
def test_a_later_stage_that_validates_worse_leaves_the_best_weights(rate, metric):
    ruinous = replace(STAGE, updates=4, learning_rate=rate, schedule="constant", validation_metric=metric)
    trainer = closure.Trainer(model(), [replace(STAGE, objective="derivative"), ruinous], data(), data())
    trainer.fit()
    assert trainer.progress.updates == 304 and trainer.progress.best_update <= 300
    assert rate_of(trainer) == pytest.approx(TRUE_RATE, abs=1e-3)


def test_a_later_stage_that_validates_better_replaces_them():
    trainer = closure.Trainer(model(), [replace(STAGE, objective="derivative", updates=2), STAGE], data(), data())
    trainer.fit()
    assert rate_of(trainer) == pytest.approx(TRUE_RATE, abs=1e-3)


def test_several_starts_share_the_updates_and_keep_the_best():
    def fresh(number):
        return {"equation.network.rate": torch.full([2], {1: TRUE_RATE / 2, 2: 3.0}[number], dtype=torch.float64)}

    stage = replace(STAGE, updates=10, starts=3, learning_rate=1e-6)
    trainer = closure.Trainer(model(), stage, data(), data(), fresh_weights=fresh)
    trainer.fit()
    assert (trainer.progress.updates, trainer.progress.best_update) == (10, 7)
    assert rate_of(trainer) == pytest.approx(TRUE_RATE, abs=1e-4)
