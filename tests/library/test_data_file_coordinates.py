"""Dates, units and unusual names of coordinates; ghost cells, noisy ends and walls."""

import netCDF4
import numpy as np
import pytest
from data_file_cases import DT, LENGTH, START, assert_holds, read, waves

from closure.data import readers
from closure.errors import SetupError

U, T, X = waves()
CENTRES, NODES, TIMES = (np.arange(64) + 0.5) / 8, np.arange(65) / 8, np.arange(33)[:, None] / 8


@pytest.fixture
def saved(tmp_path):
    def save(**arrays):
        np.savez(tmp_path / "a.npz", **arrays)
        return tmp_path / "a.npz"

    return save


def save_labelled(path, u, **coordinates):
    """Each of the `coordinates` is the values and the attributes of one dimension."""
    with netCDF4.Dataset(path, "w") as file:
        for name, (values, attributes) in coordinates.items():
            file.createDimension(name, len(values))
            file.createVariable(name, values.dtype, name)[:] = values
            file[name].setncatts(attributes)
        file.createVariable("u", "f8", tuple(coordinates))[:] = u
        file["u"].units = "m/s"
    return path


@pytest.mark.parametrize("name", ["t", "stamps"])
def test_dates_count_from_the_first_midnight(name, saved):
    dates = np.datetime64("2031-05-06T06:00", "ns") + np.arange(13) * np.timedelta64(90, "m")
    path = saved(u=U, x=X, **{name: dates})
    file, data = read(path)
    assert (file.dt, data.start_times[0]) == (5400, 6 * 3600)
    assert dict(readers.describe_layout(file))["Units"] == "time in seconds since 2031-05-06"
    file, data = read(path, time_unit="days")
    assert (file.dt, data.start_times[0]) == (0.0625, 0.25)
    assert read(saved(u=U, x=X, **{name: dates - dates[0]}))[0].dt == 5400
    dates[-1] += np.timedelta64(1, "h")
    with pytest.raises(SetupError, match="uneven"):
        read(saved(u=U, x=X, **{name: dates}))


def test_units_are_shown_and_times_are_converted_on_request(tmp_path):
    time = (np.arange(2000, 3300, 100), {"units": "milliseconds"})
    path = save_labelled(tmp_path / "a.nc", U[0], time=time, x=(X, {"units": "km"}))
    file = read(path)[0]
    assert file.dt == 100 and "milliseconds: if the equation's are not" in readers.advice_on_units(file)
    assert dict(readers.describe_layout(file))["Units"] == "u in m/s, time in milliseconds, x in km"
    file, data = read(path, time_unit="seconds")
    assert (file.dt, data.start_times[0]) == (DT, START)


def test_what_has_no_unit_is_not_converted(saved):
    with pytest.raises(SetupError, match="times have no unit"):
        read(saved(u=U, t=T, x=X), time_unit="seconds")
    with pytest.raises(SetupError, match=r"data\.derivative=false"):
        read(saved(u=U, dudt=U, t=np.arange(13).astype("m8[h]"), x=X), time_unit="hours")


@pytest.mark.parametrize(
    ("space", "time", "attributes"),
    [("lon", "time", {}), ("s", "valid", {"units": "days since 2000-1-1"}), ("position", "step", {"axis": "T"})],
)
def test_the_variable_of_a_dimension_is_its_coordinate(space, time, attributes, tmp_path):
    u, t, x = waves(1, 40, 40)
    file, data = read(save_labelled(tmp_path / "a.nc", u[0].T, **{space: (x, {}), time: (t, attributes)}))
    assert_holds(data, u)
    assert (file.dt, file.domain_extent, file.coordinate_names) == (DT, (LENGTH,), {"time": time, "x": space})
    with pytest.raises(SetupError, match="uneven"):
        read(save_labelled(tmp_path / "a.nc", u[0].T, **{space: (x, {}), time: (t**2, attributes)}))


def test_lon_counts_unless_there_is_an_x_and_numbered_cells_do_not(saved, tmp_path):
    assert read(saved(u=U, t=T, lon=X))[0].domain_extent == (LENGTH,)
    assert read(saved(u=U, t=T, x=X, lon=3 * X, lat=X))[0].domain_extent == (LENGTH,)
    assert read(save_labelled(tmp_path / "a.nc", U[0], time=(T, {}), cell=(np.arange(40), {})))[0].domain_extent is None


PERIODIC = {
    "waves": lambda x: np.sin(np.pi * (x - TIMES) / 4) + 0.3 * np.cos(np.pi * (x + TIMES) / 2),
    "eight equal waves": lambda x: np.sin(2 * np.pi * (x - 0.3 * TIMES)),
    "symmetric": lambda x: np.exp(-TIMES / 4) * np.cos(np.pi * x / 4),
    "odd": lambda x: np.exp(-TIMES / 4) * np.sin(np.pi * x / 4),
    "pulse": lambda x: np.exp(-8 * (x % 8 - 3.5 - TIMES / 4) ** 2),
    "square wave": lambda x: 1.0 * ((x - 2 * TIMES) % 8 < 3),
    "rough": lambda x: np.random.default_rng(0).normal(size=(33, 64))[:, np.floor(8 * x).astype(int) % 64],
}


@pytest.mark.parametrize("field", PERIODIC)
@pytest.mark.parametrize(("offset", "before", "after"), [(0.5, 0, 0), (0.5, 1, 1), (0.5, 3, 3), (0, 1, 2), (0, 2, 2)])
def test_ghost_cells_are_dropped(field, offset, before, after, saved):
    x = (np.arange(-before, 64 + after) + offset) / 8
    file, data = read(saved(u=PERIODIC[field](x), x=x, t=TIMES))
    assert (file.domain_extent, file.first_point) == ((8,), [offset / 8])
    assert_holds(data, PERIODIC[field](x[before : before + 64])[None], 1e-14)


def test_the_number_of_ghost_cells_can_be_given(saved):
    x = (np.arange(-2, 66) + 0.5) / 8
    file = read(saved(u=PERIODIC["pulse"](x), x=x + 10, t=TIMES), endpoint=4)[0]
    assert "4 ghost points are dropped" in dict(readers.describe_layout(file))["Grid"]
    assert (file.domain_extent, file.first_point) == ((8,), [10.0625])


@pytest.mark.parametrize("noise", [1e-4, 1e-3, 5e-3])
@pytest.mark.parametrize("x", [CENTRES, NODES, np.arange(-1, 65) / 8], ids=len)
def test_noise_does_not_change_the_period(x, noise, saved):
    u = np.random.default_rng(0).normal(PERIODIC["waves"](x), noise)
    assert read(saved(u=u, x=x, t=TIMES))[0].domain_extent == (8,)


def test_noise_that_hides_a_repeated_point_is_asked_about(saved):
    noisy = np.random.default_rng(0).normal(PERIODIC["waves"](NODES), 0.1)
    with pytest.raises(SetupError, match=r"data\.endpoint"):
        read(saved(u=noisy, x=NODES, t=TIMES))
    assert read(saved(u=noisy[:, :64], x=NODES[:64], t=TIMES))[0].domain_extent == (8,)


def test_a_shock_that_stands_on_the_first_point_is_periodic(saved):
    x = NODES[:-1]
    u = (x - 4) * np.tanh(30 * np.sin(np.pi * x / 8)) / (1 + TIMES)
    assert_holds(read(saved(u=u, x=x, t=TIMES))[1], u[None])


def test_a_front_beside_flat_ends_is_no_repeat(saved):
    u = (1 + TIMES) * ((CENTRES > 0.1) & (CENTRES < 3))
    assert_holds(read(saved(u=u, x=CENTRES, t=TIMES), periodic=True)[1], u[None])


WALLS = {
    "standing step": lambda x: (1 + TIMES) * (x < 3),
    "moving step": lambda x: 1.0 * (x < 3 + TIMES / 8),
    "dirichlet": lambda x: sum(np.exp(-n * n * TIMES / 9) * np.sin(n * np.pi * x / 8) / n for n in (1, 2, 3)),
    "warm dirichlet": lambda x: 300 + np.exp(-TIMES / 9) * np.sin(np.pi * x / 8),
    "neumann": lambda x: np.exp(-TIMES / 9) * np.cos(np.pi * x / 8),
}


@pytest.mark.parametrize("field", WALLS)
@pytest.mark.parametrize("x", [CENTRES, NODES, NODES[1:-1], NODES[:-1]], ids=["centres", "nodes", "inner", "left"])
def test_walls_are_refused(field, x, saved):
    with pytest.raises(SetupError, match=r"not periodic.*walls"):
        read(saved(u=WALLS[field](x), x=x, t=TIMES))


def test_walls_of_a_small_second_field_are_refused_unless_overruled(saved):
    path = saved(u=PERIODIC["waves"](CENTRES), v=1e-3 * WALLS["neumann"](CENTRES), x=CENTRES, t=TIMES)
    with pytest.raises(SetupError, match="not periodic"):
        read(path, variable=["u", "v"])
    assert read(path, variable=["u", "v"], periodic=True)[0].domain_extent == (8,)
