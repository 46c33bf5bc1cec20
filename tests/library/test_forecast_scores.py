import math
import statistics

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from library_cases import Map, assert_close, closed, noise, rk4_model, tensor, trajectories
from matplotlib.figure import Figure

from closure.errors import SetupError
from closure.evaluation import Evaluation, metrics, valid_steps
from closure.evaluation.balance import balance
from closure.evaluation.statistics import long_run
from closure.grid import Grid
from closure.reporting.diagnostic_figures import draw_diagnostics
from closure.reporting.run_figures import Figures
from closure.rollout import rollout

PERSISTENCE = Map(lambda t, u: u)


def uniform_in_space(values):
    return trajectories(tensor(values)[..., None, None].expand(-1, -1, 1, 3))


@given(st.lists(st.sampled_from([0.0, 0.9, 1.0, 7.0, math.nan, math.inf]), min_size=1, max_size=6))
def test_valid_steps_count_from_1_to_the_first_error_that_reaches_the_threshold(errors):
    expected = next((i for i, error in enumerate(errors, 1) if not error < 1), len(errors) + 1)
    squares = tensor([errors]) ** 2
    assert valid_steps(squares, torch.full_like(squares, 4), 0.5).item() == expected


def test_threshold_is_relative_to_the_reference_over_the_whole_window():
    assert valid_steps(tensor([[0.9, 1.1]]), tensor([[0.0, 8.0]]), 0.5).item() == 2


def test_vpt_is_in_lyapunov_times_and_a_forecast_that_never_crosses_is_censored():
    data = uniform_in_space([[1, 9, 9, 9], [1, 1, 9, 1], [1, 1, 1, 9], [1, 1, 1, 1]])
    scores = Evaluation(3, lyapunov_time=0.2)(PERSISTENCE, data)
    assert_close(scores.vpt.flatten(), [0.5, 1.0, 1.5, 1.5])
    assert scores.censored.flatten().tolist() == [False, False, False, True]
    summary = scores.summary()
    stderr = statistics.stdev([0.5, 1.0, 1.5, 1.5]) / 2
    assert summary["vpt"] == pytest.approx({"value": 1.125, "stderr": stderr, "min": 0.5, "max": 1.5})
    assert summary["rmse"]["value"] == pytest.approx(math.sqrt(5 * 64 / 12))
    assert (summary["censored"], summary["diverged"], summary["forecasts"]) == (1, 0, 4)


def test_standard_errors_are_over_trajectories_and_not_windows():
    scores = Evaluation(2, window_stride=1, lyapunov_time=0.1)(
        PERSISTENCE, uniform_in_space([[1, 1, 9, 9], [1, 1, 1, 1], [1, 9, 1, 9]])
    )
    assert_close(scores.vpt, [[2, 1], [2, 2], [1, 1]])
    mean_squares, summary = [48, 0, 32], scores.summary()
    assert scores.details()["mse"] == pytest.approx(mean_squares)
    assert summary["vpt"]["stderr"] == pytest.approx(0.5 / math.sqrt(3))
    rmse = math.sqrt(statistics.mean(mean_squares))
    assert summary["rmse"] == pytest.approx(
        {"value": rmse, "stderr": statistics.stdev(mean_squares) / math.sqrt(3) / (2 * rmse), "median": math.sqrt(32)}
    )


@pytest.mark.parametrize("bad", [math.nan, math.inf, 1e6])
def test_divergence_is_counted_and_never_dropped(bad):
    model = Map(lambda t, u: torch.where(u > 1, bad, u))
    scores = Evaluation(3, lyapunov_time=0.1)(model, uniform_in_space([[1] * 4, [2] * 4]))
    summary = scores.summary()
    assert (summary["diverged"], summary["forecasts"]) == (1, 2)
    assert math.isnan(summary["rmse"]["value"])
    assert_close(scores.vpt.flatten(), [3, 1])
    assert scores.details()["mse"] == pytest.approx([0, math.nan], nan_ok=True)


@torch.no_grad()
def test_model_is_perfect_on_its_own_trajectories_in_every_window():
    model, past = rk4_model(closed()), noise(2, 1, 1, 5)
    data = trajectories(torch.cat([past, rollout(model, past, 9, tensor([0, 0.5]))], 1))
    scores = Evaluation(3, context=2, window_stride=2)(model, data)
    assert scores.squared_error.shape == (2, 3, 3)
    assert scores.rmse < 1e-14
    assert math.isnan(scores.summary()["vpt"]["value"])


def test_scores_do_not_depend_on_the_batches(monkeypatch):
    evaluation, model, data = Evaluation(3, window_stride=2), rk4_model(closed()), trajectories(noise(3, 8, 1, 5))
    together = evaluation(model, data)
    monkeypatch.setattr(metrics, "PIECE_SIZE", 1)
    assert_close(evaluation(model, data).squared_error, together.squared_error)


def test_data_with_another_interval_is_refused():
    with pytest.raises(SetupError, match="apart"):
        Evaluation(1)(PERSISTENCE, trajectories(noise(1, 2, 1, 3), dt=0.2))


@pytest.mark.parametrize(("starts", "median"), [([1, 2], math.inf), ([1, 0.5, 2, 2], math.inf), ([1, 0.5, 2], 1.0)])
def test_the_median_is_finite_only_if_most_forecasts_are(starts, median):
    model = Map(lambda t, u: torch.where(u > 1, math.nan, 2 * u))
    assert Evaluation(1)(model, uniform_in_space([[u, u] for u in starts])).summary()["rmse"]["median"] == median


def test_balance_counts_the_scored_channels_alone():
    snapshots = noise(2, 3, 8, 5)
    found = balance(PERSISTENCE, trajectories(snapshots), Evaluation(2, channels=1), 8, 0, driven=False)
    assert_close(found["energies"]["reference"][:, 0], snapshots[:, 1:, 0].square().mean((0, 2)) / 2)


def test_figures_show_what_is_scored(tmp_path, monkeypatch):
    drawn = {}
    monkeypatch.setattr(Figure, "savefig", lambda canvas, path, **_: (drawn.update({path.name: canvas}), path.touch()))
    data, evaluation = trajectories(3 + noise(2, 3, 8, 6)), Evaluation(2, channels=2, cells=3)
    found = {"balance": balance(PERSISTENCE, data, evaluation, 8, 0, driven=False)}
    found["long_run"] = long_run(PERSISTENCE, data, 2, evaluation)
    figures = Figures(tmp_path, "", data.dt, evaluation)
    draw_diagnostics(figures, found)
    figures.forecast(*data.snapshots[:, 1:], evaluation(PERSISTENCE, data), Grid(6, 1.0))
    energy, statistics_, forecast = (drawn[f".partial-{name}.png"].axes for name in ("energy", "long_run", "forecast"))
    assert [axis.get_title() for axis in energy] == ["resolved energy"]
    assert_close(tensor(statistics_[0].lines[-1].get_ydata()), found["long_run"]["spectrum"]["reference"][1:])
    assert [image.get_array().shape for axis in forecast for image in axis.images] == [(3, 2)] * 6
