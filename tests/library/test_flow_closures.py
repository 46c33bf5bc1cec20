"""The closures of two-dimensional flow, and data that comes in chunks or is larger than memory."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import closure
from closure.data import generation, storage
from closure.data.cache import cached, read_if_intact
from closure.data.filters import face_average
from closure.modules import in_precision
from closure.networks.mode_filters import filter_bank
from closure.networks.wave_packets import WavePackets

FORMS = [closure.NavierStokes, closure.StaggeredFlow]
ZERO = torch.zeros(1, 1, 1, 1).double()


def flow(form, cells=16):
    equation = form(closure.Grid((cells, cells), 2 * math.pi), 0.01)
    return equation, torch.from_numpy(closure.RandomFlow(2.0, 1.0)(equation, np.random.default_rng(0)))[None]


def made(kind, equation, **options):
    sizes = {"inputs": equation.channels, "outputs": equation.channels}
    grid = {"grid": equation.grid} if kind is closure.Smagorinsky else {}
    return in_precision(kind(equation=equation, **sizes, **grid, **options), torch.float64)


def change(equation, u, term, quantity):
    return float((equation.quadratics(u)[quantity] * term).mean())


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", [closure.Smagorinsky, closure.Leith, closure.DynamicSmagorinsky])
def test_an_eddy_viscosity_takes_energy(form, kind):
    equation, u = flow(form)
    assert change(equation, u, made(kind, equation)(u).detach(), "energy") < -1e-4


def test_the_stresses_are_those_of_their_formulas():
    equation, vorticity = flow(closure.NavierStokes, 64)
    dx, dy = (closure.derivative(equation.grid, axis) for axis in (0, 1))
    stream = equation.quadratics(vorticity)["energy"]
    gradient = [[d(part) for d in (dx, dy)] for part in (dy(stream), -dx(stream))]
    strain = [[(gradient[i][j] + gradient[j][i]) / 2 for j in (0, 1)] for i in (0, 1)]
    size, cell = (2 * sum(s**2 for row in strain for s in row)).sqrt(), 2 * math.pi / 64
    steepness = torch.hypot(dx(vorticity), dy(vorticity))
    stresses = {
        made(closure.Smagorinsky, equation, constant=0.25): lambda i, j: -2 * (0.25 * cell) ** 2 * size * strain[i][j],
        made(closure.Leith, equation, constant=0.25): lambda i, j: -2 * (0.25 * cell) ** 3 * steepness * strain[i][j],
        made(closure.GradientModel, equation): lambda i, j: (
            cell**2 / 12 * sum(gradient[i][k] * gradient[j][k] for k in (0, 1))
        ),
    }
    for network, stress in stresses.items():
        force = [-dx(stress(i, 0)) - dy(stress(i, 1)) for i in (0, 1)]
        assert_close(network(vorticity), dx(force[1]) - dy(force[0]))


@pytest.mark.parametrize("kind", [closure.Smagorinsky, closure.Leith, closure.GradientModel, closure.Backscatter])
def test_both_grids_have_the_same_closure_to_second_order(kind):
    errors = []
    for cells in (64, 128):
        (spectral, vorticity), (staggered, _) = flow(closure.NavierStokes, cells), flow(closure.StaggeredFlow, cells)
        box = spectral.grid.shape, spectral.grid.domain_extent
        u, expected = (face_average(w, *box) for w in (vorticity, made(kind, spectral)(vorticity)))
        expected, found = (closure.spectral_centred(x.detach(), (8, 8)) for x in (expected, made(kind, staggered)(u)))
        errors.append((found - expected).norm() / expected.norm())
    assert errors[1] < min(0.05, errors[0] / 3)


@pytest.mark.parametrize("form", FORMS)
def test_full_backscatter_keeps_energy_and_takes_enstrophy(form):
    equation, u = flow(form)
    term = made(closure.Backscatter, equation, share=1.0)(u).detach()
    assert abs(change(equation, u, term, "energy")) < 1e-12 and change(equation, u, term, "enstrophy") < -1e-3


def test_the_exponential_filter_damps_by_its_factor():
    equation, _ = flow(closure.NavierStokes)
    network, x = made(closure.ExponentialFilter, equation, step=0.1), equation.grid.centres(0).expand(1, 1, 16, 16)
    factor = math.exp(-23.6 * (6 * math.pi / 8 - 0.65 * math.pi) ** 4)
    assert_close(0.1 * network((6 * x).sin() + (5 * x).sin()), (factor - 1) * (6 * x).sin(), rtol=1e-5, atol=1e-7)


@given(st.integers(0, 999), st.booleans())
def test_the_skew_symmetric_closure_adds_no_energy_for_any_weights(seed, dissipative):
    equation, u = flow(closure.StaggeredFlow, 8)
    torch.manual_seed(seed)
    network = made(closure.EnergyConservingClosure, equation, hidden=[4], width=3, dissipative=dissipative)
    with torch.no_grad():
        for weight in network.parameters():
            weight.normal_()
        term = closure.ClosedEquation(equation, network).learned(ZERO, u)
    rounding = 1e-12 * float(term.abs().max())
    assert change(equation, u, term, "energy") < -rounding if dissipative else abs((u * term).mean()) < rounding
    assert equation.divergence(term).abs().max() < 10 * rounding and term.mean((2, 3)).abs().max() < rounding


def corrector(equation, latent=0, dt=0.1, **options):
    count = equation.channels
    torch.manual_seed(0)
    network = closure.FlowNet(equation, 2 * count + latent, count + latent, dt, [3, 3], filters=2, **options)
    predictor = closure.ContinuousModel(equation, closure.FixedSolver(closure.ETDRK(4), dt / 2), dt)
    further = {"latent": latent, "prediction": True, "constraint": equation.constraint}
    return closure.DiscreteModel(in_precision(network, torch.float64), dt, count, predictor, **further)


@pytest.mark.parametrize(("form", "latent"), [(FORMS[0], 0), (FORMS[1], 0), (FORMS[0], 4)])
def test_gradients_through_the_flow_and_its_network(form, latent):
    equation, u = flow(form, 8)
    model = corrector(equation, latent)
    u = torch.cat([u, 0.3 * torch.randn(1, latent, 8, 8).double()], 1)
    assert torch.autograd.gradcheck(lambda state: model(ZERO, state), u.requires_grad_(), fast_mode=True)
    assert_close(model(ZERO, u.roll((2, 3), (2, 3))), model(ZERO, u).roll((2, 3), (2, 3)))


def test_the_network_gives_the_same_term_on_a_doubled_domain():
    equation, u = flow(closure.NavierStokes)
    doubled = closure.NavierStokes(closure.Grid((32, 32), 4 * math.pi), 0.01)
    small, large = corrector(equation, 2).network, corrector(doubled, 2).network
    large.load_state_dict(small.state_dict())
    inputs = torch.cat([u, u.roll(1, 2), torch.randn(1, 2, 16, 16).double()], 1)
    assert_close(large(inputs.tile(2, 2)), small(inputs).tile(2, 2))


def test_with_defects_the_network_damps_the_present_flow():
    equation, u = flow(closure.NavierStokes)
    network = in_precision(closure.FlowNet(equation, 3, 1, 0.1, [3], defects=1), torch.float64)
    for weight in network.last.parameters():
        weight.data.zero_()
    past, defect = u.roll(1, 2), u.roll(1, 3)
    term = network(torch.cat([past, u, defect], 1))
    assert (term * u).mean() < 0
    assert_close(network(torch.cat([0 * past, 2 * u, 0 * defect], 1)), 2 * term)


def test_with_no_scale_a_slow_flow_has_a_term_that_goes_with_its_square():
    equation = closure.TwoLayerFlow(closure.Grid((16, 16), 1e6))
    network = corrector(equation, dt=1e-9, input_scale=None).network
    inputs = 1e-6 * torch.randn(2, 4, 16, 16).double()
    assert_close(1e12 * network(3 * inputs), 9e12 * network(inputs), atol=1e-6, rtol=1e-6)
    assert_close(1e12 * network(inputs[1:]), 1e12 * network(inputs)[1:])


@given(st.integers(0, 999))
def test_a_trained_filter_is_a_real_convolution(seed):
    torch.manual_seed(seed)
    grid = closure.Grid((8, 10), 1.0)
    linear, u = closure.Linear.zero(grid), torch.randn(1, 1, 8, 10).double()
    modes = in_precision(filter_bank(grid, 2), torch.float64)(u) * linear.to_modes(u)
    assert_close(linear.to_modes(linear.from_modes(modes)), modes)


def test_a_packet_moves_as_the_short_wave_that_it_stands_for():
    """Under a shear, each row moves by its own fraction of a cell. The wave is beyond the grid's Nyquist mode."""
    grid = closure.Grid((32, 32), 32.0)
    packets, x, y = WavePackets(grid, 4), grid.centres(0), grid.centres(1)
    kx, ky = ((packets.carriers.exact[axis] * 32 / (2 * math.pi)).round() * 2 * math.pi / 32 for axis in (0, 1))
    assert (torch.maximum(kx.abs(), ky.abs()) > math.pi).all()

    def waves(x, y):
        return torch.cat([(kx * x + ky * y).cos(), (kx * x + ky * y).sin()])[None]

    u, v = (1.3 * (2 * math.pi * y / 32).sin()).expand(32, 32), torch.full((32, 32), -0.4).double()
    rise = (2 * math.pi * y / 32).cos() - (2 * math.pi * (y + 0.4) / 32).cos()
    expected = waves(x - 1.3 * 32 / (2 * math.pi * 0.4) * rise, y + 0.4)
    assert (packets.moved(waves(x, y), torch.stack([u, v])[None]) - expected).square().mean().sqrt() < 0.02


def test_the_spectral_filter_damps_each_axis_at_its_rate():
    grid = closure.Grid((16, 16), 2 * math.pi)
    plain, filtered = (closure.NavierStokes(grid, filter_rate=rate, filter_cutoff=0.5) for rate in (0.0, 3.0))
    u = ((6 * grid.centres(0)).sin() * (7 * grid.centres(1)).cos())[None, None]
    assert_close(filtered(ZERO, u) - plain(ZERO, u), -3 * (0.5**4 + 0.75**4) * u)


@given(st.floats(0.2, 5.0))
def test_the_bias_of_a_spectrum_ignores_phases(factor):
    torch.manual_seed(0)
    bias, u = closure.SpectrumBias(closure.Grid((8, 8), 1.0)), torch.randn(2, 3, 2, 8, 8).double()
    scaled = u.roll(3, 3).flip(0) * torch.tensor([factor, 1.0], dtype=u.dtype).view(2, 1, 1)
    assert float(bias(scaled, u)) == pytest.approx(abs(math.log(factor)), abs=1e-6)


@pytest.fixture
def simulation():
    def model(cells):
        return closure.ContinuousModel(
            flow(closure.NavierStokes, cells)[0], closure.FixedSolver(closure.ETDRK(4)), 0.05
        )

    return closure.Simulation(model(16), closure.RandomFlow(1.0), lambda u: u, 1, shifts=(0, 1), early=(model(8), 2))


def test_chunks_give_the_same_data_and_survive_a_kill(simulation, monkeypatch, tmp_path):
    whole, made_rows = simulation.run([0], 5, 3), []
    monkeypatch.setattr(generation, "CHUNK_SIZE", {True: 2 * 16 * 16})

    def kept(rows, make):
        def counted():
            made_rows.append(rows.start)
            if made_rows == [0, 2]:
                raise KeyboardInterrupt
            return make()

        return cached(tmp_path, "chunk", {"first": rows.start}, counted)

    with pytest.raises(KeyboardInterrupt):
        simulation.run([0], 5, 3, kept=kept)
    found = simulation.run([0], 5, 3, kept=kept)
    assert made_rows == [0, 2, 2, 4]
    assert_close((found.snapshots, found.derivatives), (whole.snapshots, whole.derivatives))


def test_large_data_stays_on_disk_and_is_checked(simulation, monkeypatch, tmp_path):
    whole = simulation.run([0], 2, 3)
    monkeypatch.setattr(storage, "SHARE_OF_MEMORY", 0)
    cached(tmp_path, "flow", {}, lambda: simulation.run([0], 2, 3))
    (path,) = tmp_path.glob("*.h5")
    with storage.spilling_into(tmp_path):
        found = read_if_intact(path).to("cpu", torch.float32).with_mirror_images([torch.neg])
    assert not found.snapshots.untyped_storage().resizable()  # as is so for a mapped file
    assert_close(found.windows(2, 1).snapshots[8:], -whole.windows(2, 1).snapshots.float())
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    assert read_if_intact(path) is None
