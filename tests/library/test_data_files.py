"""The same waves, saved as users save them, give the same trajectories or a message with the key that settles it."""

import pickle
import re
from importlib import import_module
from itertools import permutations

import h5py
import netCDF4
import numpy as np
import pytest
import torch
from data_file_cases import (
    DT,
    LENGTH,
    SPEED,
    START,
    VISCOSITY,
    assert_holds,
    read,
    save_hdf5,
    save_matlab_73,
    save_netcdf,
    waves,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat
from scipy.ndimage import gaussian_filter1d

from closure.data.filters import block_average
from closure.data.readers import data_file, residual, split
from closure.data.readers.formats import numpy_files
from closure.equations.custom import CustomEquation
from closure.errors import SetupError
from closure.grid import Grid

WRITERS = {
    "a.h5": save_hdf5,
    "a.npz": lambda path, arrays: np.savez(path, **arrays),
    "packed.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "v5.mat": savemat,
    "packed.mat": lambda path, arrays: savemat(path, arrays, do_compression=True, oned_as="column"),
    "struct.mat": lambda path, arrays: savemat(path, {"result": arrays}),
    "a.pt": lambda path, arrays: torch.save({name: torch.from_numpy(x) for name, x in arrays.items()}, path),
    "v73.mat": save_matlab_73,
    "v4.nc": save_netcdf,
    "v3.nc": lambda path, arrays: save_netcdf(path, arrays, "NETCDF3_CLASSIC"),
    "v5.nc": lambda path, arrays: save_netcdf(path, arrays, "NETCDF3_64BIT_DATA"),
}


@pytest.fixture
def saved(tmp_path):
    def save(**arrays):
        save_hdf5(tmp_path / "a.h5", arrays)
        return tmp_path / "a.h5"

    return save


@pytest.mark.parametrize("endpoint", [False, True])
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_and_axis_order_gives_the_same_data(name, endpoint, tmp_path):
    (u, t, x), path = waves(endpoint=endpoint), tmp_path / f"données (2) {name}"
    for order in permutations(range(3)):
        WRITERS[name](path, {"u": u.transpose(order), "t": t, "x": x})
        file, data = read(path)
        assert_holds(data, waves()[0])
        assert (file.dt, file.domain_extent, data.start_times.tolist()) == (DT, (LENGTH,), [START] * 5)


@pytest.mark.parametrize("endpoint", [False, True])
@pytest.mark.parametrize("layout", ["C", "F"])
def test_axes_without_coordinates_are_told_by_their_values(layout, endpoint, tmp_path):
    for order in permutations(range(3)):
        np.save(tmp_path / "u.npy", np.array(waves(endpoint=endpoint)[0].transpose(order), ">f8", order=layout))
        file, data = read(tmp_path / "u.npy")
        assert_holds(data, waves()[0])
        assert file.dt is file.domain_extent is None


def test_a_smooth_time_axis_is_not_taken_for_space(tmp_path):
    noise = np.random.default_rng(0).normal(size=(300, 18))
    np.save(tmp_path / "u.npy", gaussian_filter1d(noise, 1.5, axis=0))
    with pytest.raises(SetupError, match=r"data\.axes"):
        read(tmp_path / "u.npy")


def test_small_blocks_and_maps_give_the_filtered_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(import_module("closure.data.readers.data_file"), "BLOCK_SIZE", 130)
    monkeypatch.setattr(numpy_files, "MAPPED_BYTES", 4000)
    u, t, x = waves()
    for order in permutations(range(3)):
        np.savez(tmp_path / "a.npz", u=u.transpose(order), t=t, x=x)
        with data_file(tmp_path / "a.npz") as file:
            data = file.load(range(1, 5), range(2, 12), DT, lambda u: block_average(u, [7]))
        assert_holds(data, block_average(torch.from_numpy(u[1:, 2:12]), [7]).numpy(), 1e-15)
        np.testing.assert_allclose(data.start_times, t[2])


def test_pdebench_has_a_spare_time_and_single_precision(saved):
    u, t, x = (array.astype("f4") for array in waves(13, 40, 40))
    times = np.append(t, t[-1] + np.float32(DT))
    file, data = read(saved(tensor=u, **{"t-coordinate": times, "x-coordinate": x + np.float32(0.075)}))
    assert_holds(data, u)
    assert (file.dt, file.domain_extent) == (DT, (LENGTH,))


def test_lpsda_has_coordinates_for_each_trajectory(saved):
    u, t, x = waves()
    arrays = {"train/pde_13-40": u, "train/t": t + np.arange(5)[:, None], "train/x": np.tile(x, (5, 1))}
    data = read(saved(**arrays))[1]
    assert_holds(data, u)
    assert data.start_times.tolist() == [2, 3, 4, 5, 6]
    arrays["train/x"][3:] *= 1.1
    with pytest.raises(SetupError, match=re.escape("data.trajectories=[0,3]")):
        read(saved(**arrays))
    assert read(saved(**arrays), trajectories=[3, 5])[0].domain_extent == pytest.approx((6.6,))


def test_stored_derivatives_and_stated_steps(saved):
    u = waves()[0]
    file, data = read(saved(solutions=u, derivatives=2 * u, dt=0.25, dx=np.full(5, 0.5)))
    np.testing.assert_array_equal(data.derivatives, 2 * data.snapshots)
    assert (file.dt, file.domain_extent) == (0.25, (20.0,))


def test_meshes_falling_points_and_whole_number_times(saved):
    u, _, x = waves(1, 200)
    times, points = np.meshgrid(np.arange(50, 250, dtype="u1"), x[::-1])
    file, data = read(saved(usol=u[0, :, ::-1].T, T=times, X=points))
    assert_holds(data, u)
    assert (file.dt, file.domain_extent) == (1, (LENGTH,))


def test_single_precision_times_far_from_zero(saved):
    u, t, x = waves(1, 200)
    assert read(saved(u=u, t=(t + 1e4).astype("f4"), x=x))[0].dt == DT


def test_netcdf_names_scale_factors_and_fill_values(tmp_path):
    u = waves(1, 40, 40)[0]
    with netCDF4.Dataset(tmp_path / "a.h5", "w") as file:
        packed = file.createVariable("u", "i2", [file.createDimension(name, 40) for name in ("x", "time")])
        packed.scale_factor, packed.add_offset = 1e-4, 0.5
        packed[:, :39] = u[0, :39].T
    with pytest.raises(SetupError, match="missing value in trajectory 0, snapshot 39"):
        read(tmp_path / "a.h5")
    assert_holds(read(tmp_path / "a.h5", times=[0, 39])[1], u[:, :39], 1e-4)


def test_several_fields(saved, tmp_path):
    u, t, x = waves()
    both = np.stack([u, 2 * u], 2)
    path = saved(u=u, v=2 * u, t=t, x=x)
    with pytest.raises(SetupError, match=r"data\.variable"):
        read(path)
    assert_holds(read(path, variable=["u", "v"])[1], both)
    np.save(tmp_path / "apebench.npy", both)
    assert_holds(read(tmp_path / "apebench.npy")[1], both)
    path = saved(u=np.moveaxis(both[0], 1, 2), t=t, x=x)
    with pytest.raises(SetupError, match=re.escape("data.axes=[time,x,channel]")):
        read(path)
    assert_holds(read(path, channels=2)[1], both[:1])
    assert_holds(read(path, channels=1)[1], np.stack([u[0], 2 * u[0]]))


def test_two_axes_of_space(saved):
    u, t, x = waves()
    field = u[..., None] * np.sin(1 + 2 * np.pi * np.arange(21) / 20)
    file, data = read(saved(u=field.transpose(3, 0, 2, 1), t=t, x=x, y=np.linspace(0, 3, 21)))
    assert_holds(data, field[:, :, None, :, :20])
    assert file.domain_extent == (LENGTH, 3)


def test_complex_fields(saved):
    u, t, x = waves()
    assert_holds(read(saved(u=u + 1e-9j, t=t, x=x))[1], u)
    path = saved(u=(u + 2j * u).view([("re", "f8"), ("im", "f8")]), t=t, x=x)
    with pytest.raises(SetupError, match=r"data\.imaginary"):
        read(path)
    assert_holds(read(path, imaginary="channel")[1], np.stack([u, 2 * u], 2))


@pytest.mark.parametrize("with_coordinates", [False, True])
def test_square_array_needs_its_axes_named(with_coordinates, saved):
    u, t, x = waves(1, 40, 40)
    path = saved(u=u[0].T, **({"t": t, "x": x} if with_coordinates else {}))
    with pytest.raises(SetupError, match=re.escape("'data.axes=[time,x]' or 'data.axes=[x,time]'")):
        read(path)
    assert_holds(read(path, axes=["x", "time"])[1], u)
    with pytest.raises(SetupError, match="not periodic"):
        read(path, axes=["time", "x"])


def test_uneven_times_name_an_even_stretch(saved):
    u, t, x = waves()
    path = saved(u=np.delete(u, 3, 1), t=np.delete(t, 3), x=x)
    with pytest.raises(SetupError, match=re.escape("data.times=[3,12]")):
        read(path)
    data = read(path, times=[3, 12])[1]
    assert_holds(data, u[:, 4:])
    np.testing.assert_allclose(data.start_times, t[4])


def test_equal_ends_that_are_no_repeat(saved):
    def repeated(profile, x):
        return read(saved(u=np.outer([1, 0.9, 0.8], profile), x=x))[0].repeated == [True]

    centres, nodes = (np.arange(40) + 0.5) / 40, np.arange(41) / 40
    assert not repeated(np.cos(2 * np.pi * centres), centres)
    assert repeated(np.cos(2 * np.pi * nodes), nodes)
    assert not repeated(np.exp(-45 * (centres - 0.52) ** 2), centres)
    with pytest.raises(SetupError, match=r"data\.endpoint"):
        repeated(np.abs(centres - 0.5) < 0.2, 4 * centres)
    kinked = np.abs(np.linspace(-1, 1, 65))
    assert repeated(kinked, np.linspace(-1, 1, 65))
    with pytest.raises(SetupError, match=r"data\.endpoint"):
        repeated(kinked, np.arange(65))


@pytest.mark.parametrize("name", [*WRITERS, "u.npy"])
def test_truncated_files_are_refused(name, tmp_path):
    (u, t, x), path = waves(), tmp_path / name
    WRITERS.get(name, lambda path, arrays: np.save(path, arrays["u"]))(path, {"t": t, "x": x, "u": u})
    whole = path.read_bytes()
    for length in (0, 3, 20, 200, len(whole) // 2, len(whole) - 24):
        path.write_bytes(whole[:length])
        with pytest.raises(SetupError, match=r"empty|truncated|no format"):
            read(path)


class Trap:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return self.marker.mkdir, ()


def test_pickles_are_never_loaded(tmp_path):
    trap = np.array([[Trap(tmp_path / "marker")] * 3] * 3)
    np.save(tmp_path / "a.npy", trap)
    np.savez(tmp_path / "a.npz", u=trap)
    torch.save(trap, tmp_path / "a.pt")
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(trap))
    for name, message in {"a.npy": "pickled", "a.npz": "no field", "a.pt": "pickled", "a.pkl": "pickle"}.items():
        with pytest.raises(SetupError, match=message):
            read(tmp_path / name)
    torch.save({"u": torch.ones(9, 9), "note": Trap(tmp_path / "marker")}, tmp_path / "b.pt")
    torch.save(trap, tmp_path / "legacy.pt", _use_new_zipfile_serialization=False)
    for name in ("b.pt", "legacy.pt"):
        with pytest.raises(SetupError, match="could run code"):
            read(tmp_path / name)
    assert not (tmp_path / "marker").exists()


@pytest.mark.parametrize("shape", [(2**14, 2**11, 2**11), (1, 9, 2**23)])
def test_sizes_past_the_limits_are_refused_unread(shape, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("u", shape, "f4", chunks=True)
    with pytest.raises(SetupError, match="the limit is"):
        read(tmp_path / "a.h5", axes=["trajectory", "time", "x"])


@given(st.integers(1, 30), st.integers(12, 300))
def test_parts_share_no_snapshot_and_leave_out_only_the_gaps(count, length):
    parts = split(range(3, 3 + count), range(length), [0.6, 0.2, 0.2], 3)
    places = [(row, time) for rows, times in parts for row in rows for time in times]
    assert len(places) == len(set(places)) == count * (length if count >= 5 else length - 6)
    if count < 5:
        assert parts[1][1].start - parts[0][1].stop == parts[2][1].start - parts[1][1].stop == 3


def test_residual_ignores_grid_noise_and_finds_a_wrong_speed(saved):
    u, t, x = waves(points=128)
    noise = 0.05 * (-1) ** np.arange(128) * np.random.default_rng(1).normal(size=(5, 13, 1))
    with data_file(saved(u=u + noise, t=t, x=x)) as file:
        pairs = file.pairs(DT)
    right, slow = (CustomEquation(Grid(128, LENGTH), [0, -k * SPEED, k * VISCOSITY]) for k in (1, 0.5))
    assert residual(right, pairs).relative < 1e-10
    assert residual(slow, pairs)[:2] == pytest.approx((0.5, 2), rel=0.01)


@pytest.mark.parametrize(
    ("name", "grid", "dt", "terms"),
    [
        ("deephpms_KS_chaotic", (511, 32 * np.pi), 0.4, ([0, 0, -1, 0, -1], 1)),
        ("deephpms_burgers_sine", (256, 16), 0.05, ([0, 0, 0.1], 1)),
        ("pinns_KdV", (512, 2), 0.005, ([0, 0, 0, -0.0025], 1)),
        ("pinns_AC", (512, 2), 0.005, ([0, 0, 1e-4], 0, [0, 5, 0, -5])),
    ],
)
def test_public_files_satisfy_their_equations(name, grid, dt, terms, reference_dir, saved):
    with data_file(reference_dir / "public-data" / f"{name}.mat") as file:
        assert (*file.shape, *file.domain_extent, file.dt) == pytest.approx((*grid, dt), rel=1e-12)
        assert residual(CustomEquation(Grid(*grid), *terms), file.pairs(dt)).relative < 1e-4
        u = file.load(file.trajectories, file.times, dt).snapshots[:, :, 0].numpy()
    repeating, data = read(saved(u=np.concatenate([u, u[..., :1]], -1), x=np.linspace(0, grid[1], grid[0] + 1)))
    assert_holds(data, u)
    assert repeating.domain_extent == pytest.approx(grid[1:], rel=1e-12)
