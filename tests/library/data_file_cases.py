"""Waves with a known equation, and ways to save and read them."""

import h5py
import netCDF4
import numpy as np

from closure.data.readers import ReadOptions, data_file

DT, LENGTH, START, SPEED, VISCOSITY = 0.1, 6.0, 2.0, 0.4, 0.02


def waves(trajectories=5, snapshots=13, points=40, endpoint=False):
    """u (trajectory, time, x), t and x of an exact solution of u_t = -SPEED u_x + VISCOSITY u_xx."""
    t, x = START + DT * np.arange(snapshots), LENGTH / points * np.arange(points + endpoint)
    k = 2 * np.pi / LENGTH * np.array([1, 2])[:, None, None, None]
    phases = np.random.default_rng(0).uniform(0, 7, (2, trajectories, 1, 1))
    return (np.exp(-VISCOSITY * k**2 * t[:, None]) * np.sin(k * (x - SPEED * t[:, None]) + phases)).sum(0), t, x


def save_hdf5(path, arrays, **options):
    with h5py.File(path, "w", **options) as file:
        file.update(arrays)


def save_matlab_73(path, arrays):
    save_hdf5(path, {name: np.atleast_2d(array).T for name, array in arrays.items()}, userblock_size=512)
    with path.open("rb+") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def save_netcdf(path, arrays, version="NETCDF4"):
    with netCDF4.Dataset(path, "w", format=version) as file:
        for name, array in arrays.items():
            dimensions = [f"n{length}" for length in array.shape]
            for dimension in set(dimensions) - set(file.dimensions):
                file.createDimension(dimension, int(dimension[1:]))
            file.createVariable(name, array.dtype, dimensions)[...] = array


def read(path, channels=None, **options):
    with data_file(path, ReadOptions(**options), channels) as file:
        return file, file.load(file.trajectories, file.times, file.dt or DT)


def assert_holds(data, u, tolerance=0):
    np.testing.assert_allclose(data.snapshots, u[:, :, None] if u.ndim == 3 else u, rtol=0, atol=tolerance)
