import math

import h5py
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from library_cases import Field, Forced, assert_close, noise, rk4_model, times, trajectories

from closure.data import RandomWaves, Simulation, WhiteNoise, block_average, cached
from closure.equations import Burgers, TwoScaleLorenz96
from closure.errors import SetupError
from closure.grid import Grid

SETTINGS = {"cells": 4}


def clock(dt, length):
    """Trajectories whose values are their times."""
    values = 0.5 * torch.arange(2.0).double()[:, None] + dt * torch.arange(length).double()
    return trajectories(values.view(2, length, 1, 1), dt, -values.view(2, length, 1, 1))


@given(st.integers(1, 9), st.integers(1, 9))
def test_windows_keep_their_times_and_labels(length, stride):
    windows = clock(0.1, 9).windows(length, stride)
    starts = [first + 0.1 * start for first in (0, 0.5) for start in range(0, 10 - length, stride)]
    assert_close(windows.start_times, starts)
    assert_close(windows.snapshots[..., 0, 0], [[start + 0.1 * i for i in range(length)] for start in starts])
    assert torch.equal(windows.derivatives, -windows.snapshots)


def test_window_longer_than_the_data_is_refused():
    with pytest.raises(SetupError, match="longer than the data"):
        clock(0.1, 9).windows(10, 1)


def test_head_thins_the_snapshots_and_widens_dt():
    head = clock(0.1, 9).head(1, 3, every=2)
    assert head.dt == 0.2
    assert_close(head.snapshots.flatten(), [0, 0.2, 0.4])


def test_finite_difference_labels_are_of_order_4():
    errors = []
    for dt in (0.02, 0.01):
        data = trajectories(clock(dt, 5).snapshots.mul(2).exp(), dt).with_finite_differences()
        assert_close(data.snapshots.flatten(), (2 * data.start_times).exp())
        errors.append((data.derivatives / data.snapshots - 2).abs().max())
    assert math.log2(errors[0] / errors[1]) == pytest.approx(4, abs=0.05)


@given(st.integers(1, 4), st.integers(1, 4), st.integers(1, 3))
def test_block_average(cells, block, rows):
    u = noise(2, 1, 2 * rows, cells * block)
    assert_close(block_average(u, [cells]), torch.nn.functional.avg_pool2d(u, (1, block)))
    assert_close(block_average(u, [rows, cells]), torch.nn.functional.avg_pool2d(u, (2, block)))


@given(st.integers(0, 1000))
def test_random_waves_have_modes_1_to_10_and_peak_2(seed):
    u = RandomWaves()(Burgers(Grid(64, 3.0)), np.random.default_rng(seed))
    assert np.abs(u).max() == pytest.approx(2)
    assert np.flatnonzero(np.abs(np.fft.rfft(u[0])) > 1e-10).tolist() == list(range(1, 11))


def test_white_noise_fills_every_channel():
    u = WhiteNoise(2.0)(TwoScaleLorenz96(Grid(100, 100)), np.random.default_rng(0))
    assert u.shape == (21, 100)
    assert u.std() == pytest.approx(2, rel=0.05)


def test_simulation_stores_filtered_states_and_filtered_slopes_after_the_spin_up():
    model = rk4_model(Forced(Grid(8, 1.0)))
    fine = Simulation(model, WhiteNoise(), lambda u: u).run([1], 3, 6)
    coarse = Simulation(model, WhiteNoise(), lambda u: block_average(u, [4]), spin_up=2).run([1], 2, 4)
    assert_close(fine.snapshots[:, 4], model(times(0.3, 0.3, 0.3), fine.snapshots[:, 3]))
    assert_close(fine.derivatives[:, 4], model.equation(times(0.4, 0.4, 0.4), fine.snapshots[:, 4]))
    assert_close(coarse.start_times, [0.2, 0.2])
    assert_close(coarse.snapshots, block_average(fine.snapshots[:2, 2:], [4]))
    assert_close(coarse.derivatives, block_average(fine.derivatives[:2, 2:], [4]))


def test_simulation_that_blows_up_says_so():
    with pytest.raises(SetupError, match="blew up"):
        Simulation(rk4_model(Field(lambda t, u: 100 * u**3)), WhiteNoise(), lambda u: u).run([0], 1, 9)


class Source:
    def __init__(self, derivatives=True):
        self.data = trajectories(noise(2, 3, 1, 4), 0.25, noise(2, 3, 1, 4, seed=1) if derivatives else None)
        self.calls = 0

    def __call__(self):
        self.calls += 1
        return self.data

    def check(self, folder, settings=SETTINGS):
        found = cached(folder, "case", settings, self)
        torch.testing.assert_close(vars(found), vars(self.data), rtol=0, atol=0)


@pytest.mark.parametrize("derivatives", [True, False])
def test_cache_round_trip_is_keyed_by_the_values_of_the_settings(tmp_path, derivatives):
    source = Source(derivatives)
    for settings, calls in [({"a": 64, "b": 1}, 1), ({"b": 1, "a": 64.0}, 1), ({"a": 65, "b": 1}, 2)]:
        source.check(tmp_path / "new", settings)
        assert source.calls == calls


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.999])
def test_truncated_cache_is_rebuilt(tmp_path, share):
    source = Source()
    source.check(tmp_path)
    (path,) = tmp_path.glob("*.h5")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    source.check(tmp_path)
    source.check(tmp_path)
    assert source.calls == 2


def test_flipped_bit_never_gives_wrong_data(tmp_path):
    source = Source()
    source.check(tmp_path)
    (path,) = tmp_path.glob("*.h5")
    intact = path.read_bytes()
    in_values = intact.index(source.data.snapshots[0].numpy().tobytes())
    # Most zeros are padding, so the other flips are aimed at bytes in use.
    for position in [in_values, *np.flatnonzero(np.frombuffer(intact, np.uint8))[::17]]:
        damaged = bytearray(intact)
        damaged[position] ^= 4
        path.write_bytes(damaged)
        source.check(tmp_path)
        assert source.calls > 1


def test_failed_write_leaves_no_file(tmp_path, monkeypatch):
    def full_disk(*arguments, **options):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(h5py.Group, "create_dataset", full_disk)
        with pytest.raises((OSError, SetupError), match="No space"):
            Source().check(tmp_path)
    assert [path.name for path in tmp_path.iterdir() if path.suffix != ".lock"] == []
    Source().check(tmp_path)
