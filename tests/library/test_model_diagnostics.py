import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from library_cases import Field, Map, Mixing, assert_close, network, noise, rk4_model, tensor, trajectories

import closure
from closure.equations import ClosedEquation
from closure.errors import SetupError
from closure.evaluation import sensitivity
from closure.evaluation.statistics import long_run
from closure.models import DiscreteModel


def linear_anode(matrix, decay, warmup):
    return rk4_model(ClosedEquation(Field(None), Mixing(matrix), False, hidden=1, decay=decay), warmup=warmup)


def test_spectrum_of_a_linear_network_and_of_the_whole_right_hand_side():
    base = Field(lambda t, u: -u * u / 2)
    net = network(base.grid, hidden=())
    with torch.no_grad():
        net.layers[0].weight.copy_(tensor([[[1, -1.5, 1]]]))
    # The network's eigenvalues are 0.5, -1.5 and -3.5, and at a uniform u the physics shifts them by -u.
    data = trajectories(tensor([1.0, 3.0]).view(1, 2, 1, 1).expand(1, 2, 1, 4))
    assert sensitivity.spectrum(rk4_model(ClosedEquation(base, net)), data) == pytest.approx(
        {"predicted_radius": 3.5, "predicted_abscissa": 0.5, "actual_radius": 6.5, "actual_abscissa": -0.5}
    )


def test_lyapunov_exponent_of_the_logistic_map_is_log_2():
    data = trajectories(0.5 + 0.1 * noise(4, 1, 1, 1))
    exponents = sensitivity.lyapunov_exponents(Map(lambda t, u: 4 * u * (1 - u), dt=0.1), data, 800)
    assert exponents.tolist() == pytest.approx([math.log(2) / 0.1] * 4, rel=0.02)


def test_lyapunov_exponent_is_the_largest_even_when_all_are_negative():
    model = Map(lambda t, u: 1 + tensor([0.5, 0.9, 0.2]) * (u - 1))
    exponents = sensitivity.lyapunov_exponents(model, trajectories(noise(2, 1, 1, 3)), 160)
    assert exponents.tolist() == pytest.approx([math.log(0.9) / 0.1] * 2, rel=1e-4)


def test_jacobian_growth_is_the_norm_of_the_whole_derivative():
    model, data = Map(lambda t, u: u * u.roll(1, -1).cos() + t * u), trajectories(noise(2, 1, 1, 3))

    def flow(u, steps):
        for step in range(steps):
            u = model(0.1 * step, u)
        return u

    matrices = [torch.func.jacrev(flow)(data.snapshots[0, 0, 0], steps) for steps in (1, 2, 3, 4)]
    with torch.no_grad():
        assert_close(sensitivity.jacobian_growth(model, data, 4), torch.linalg.matrix_norm(torch.stack(matrices), 2))


def test_gradients_over_time_of_geometric_growth():
    # u_i = a^i against a reference of 0: the error of step i is a^2i, with derivative 2i a^(2i - 1).
    a, steps = 1.5, (1, 2, 3)
    model, data = DiscreteModel(Mixing([[a]]), 0.1, direct=True), trajectories(tensor([1, 0, 0, 0]).view(1, 4, 1, 1))
    with torch.no_grad():
        found = sensitivity.gradients_over_time(model, data, 3)
    assert_close(found["norm"], [2 * i * a ** (2 * i - 1) for i in steps])
    assert_close(found["correlation"], [1, 1, 1])
    assert_close(found["adjoint_state"], [sum(2 * a ** (2 * i - n) for i in steps if i > n) for n in range(3)])
    assert_close(
        found["adjoint_parameters"], [sum(2 * (i - n) * a ** (2 * i - 1) for i in steps if i > n) for n in range(3)]
    )


def test_gradient_correlation_is_the_cosine_with_the_whole_gradient():
    # With weights (0, 0) both predictions are 0, and the steps' gradients are -2 (1, 2) and -2 (2, 0).
    model = DiscreteModel(Mixing([[0.0, 0.0]]), 0.1, memory=1, direct=True)
    found = sensitivity.gradients_over_time(model, trajectories(tensor([1, 2, 1, 1]).view(1, 4, 1, 1)), 2)
    assert_close(found["correlation"], [7 / math.sqrt(5 * 13), 3 / math.sqrt(13)])


def test_input_sensitivity_of_a_linear_delay_model_is_its_weights_oldest_first():
    model = DiscreteModel(Mixing([[0.2, -0.5, 0.9]]), 0.1, memory=2, direct=True)
    found = sensitivity.input_sensitivity(model, trajectories(noise(2, 6, 1, 400)), samples=5)
    assert_close(found["observed"], [0.9] * 5, 1e-8)
    assert_close(found["by_channel"], [[0.2, 0.5]] * 5, 1e-8)
    assert found["hidden"].tolist() == pytest.approx([math.hypot(0.2, 0.5)] * 5, rel=0.1)


def test_input_sensitivity_of_an_anode_reads_only_the_observed_output():
    found = sensitivity.input_sensitivity(linear_anode([[0, 2], [0, 0]], 0.0, 2), trajectories(noise(1, 3, 1, 4)))
    assert_close(found["observed"], [1, 1], 1e-8)
    assert_close(found["hidden"], [0.2, 0.2], 1e-8)


def test_latent_spread_decays_and_reaches_the_observed_state_only_after_the_warm_up():
    # h' = -h and u' = h, so u gathers what h loses once it runs free.
    found = sensitivity.latent_spread(linear_anode([[0, 1], [0, 0]], 1.0, 3), trajectories(noise(2, 3, 1, 4)), 2, 400)
    hidden = found["hidden"]
    assert hidden[0].item() == pytest.approx(math.exp(-0.1), rel=0.05)
    assert_close(hidden[1:] / hidden[:-1], [math.exp(-0.1)] * 3, 1e-6)
    assert_close(found["observed"], (hidden[1] - hidden).clamp_min(0))


def test_diagnostics_refuse_models_they_do_not_fit():
    model, data = DiscreteModel(Mixing([[0.2, 0.5]]), 0.1, memory=1), trajectories(noise(1, 3, 1, 4))
    with pytest.raises(SetupError, match="continuous"):
        sensitivity.spectrum(model, data)
    with pytest.raises(SetupError, match="model=anode"):
        sensitivity.latent_spread(model, data, 1)


@given(st.integers(1, 12))
def test_energy_spectrum_sums_to_the_energy(cells):
    u = noise(2, 3, 2, cells)
    assert_close(energy_spectrum(u).sum(), u.square().mean() / 2)


def test_energy_spectrum_of_a_mean_a_wave_and_the_nyquist_mode():
    x = torch.arange(8).double().view(1, 1, 1, 8) * math.pi / 4
    assert_close(energy_spectrum(3 + 2 * torch.sin(2 * x) + torch.cos(4 * x)), [4.5, 0, 1, 0, 0.5])


def test_long_run_of_a_shift_keeps_every_statistic():
    data = trajectories(noise(2, 1, 1, 8))
    found = long_run(Map(lambda t, u: u.roll(1, -1)), data, 5)
    assert (found["diverged"], found["largest_value"]) == (0, data.snapshots.abs().max())
    assert max(found["spectrum_error"], found["total_variation"], found["momentum_drift"].max()) < 1e-14
    assert_close(found["energy"], (data.snapshots.square().mean() / 2).expand(5))


def test_long_run_measures_drift_and_counts_values_beyond_the_data():
    data = trajectories(tensor([1, 0, -1, 0]).view(1, 1, 1, 4) * 0.9 + tensor([0, 0.1, 0, -0.1]))
    found = long_run(Map(lambda t, u: u + 5), data, 2)
    assert_close(found["momentum_drift"], [5, 10])
    assert found["total_variation"] == pytest.approx(1)
    assert found["spectrum_error"] == pytest.approx((25 + 100) / 4 / (0.41 / 2))


def energy_spectrum(u):
    return closure.Evaluation(1).spectra(u)["energy"].mean((0, 1))


@pytest.mark.parametrize("bad", [math.nan, math.inf, 1e6])
def test_long_run_with_one_diverged_trajectory_reports_no_statistics(bad):
    data = trajectories(tensor([0, 2]).view(2, 1, 1, 1).expand(2, 1, 1, 4))
    found = long_run(Map(lambda t, u: torch.where(u > 1, bad, u)), data, 3)
    assert found["diverged"] == 1
    assert math.isnan(found["spectrum_error"])
    assert math.isnan(found["total_variation"])
