import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from library_cases import assert_close, dense_matrix, noise, tensor

from closure.errors import SetupError, require_count, require_positive, require_range
from closure.grid import Grid
from closure.linear import Linear, Stencil
from closure.solvers.exponential import phi_functions
from closure.tensors import Constant, weighted_sum

stencils = st.integers(0, 3).flatmap(lambda n: st.lists(st.integers(-9, 9), min_size=2 * n + 1, max_size=2 * n + 1))


@given(st.integers(1, 6), st.integers(0, 14), st.integers(0, 14), st.sampled_from([-1, -2]))
def test_ghost_cells_wrap_round_however_wide(cells, before, after, axis):
    u, widths = noise(2, 1, cells, cells + 1), [(0, 0)] * 4
    widths[axis] = (before, after)
    padded = Grid((cells, cells + 1), 1.0).pad(u, before, after, axis)
    assert np.array_equal(padded.numpy(), np.pad(u.numpy(), widths, mode="wrap"))


@given(st.integers(1, 6), st.integers(0, 8), st.integers(0, 8))
def test_neighbours_are_shifts(cells, before, after):
    u = noise(2, 2, cells)
    shifts = [u.roll(-shift, -1) for shift in range(-before, after + 1)]
    assert torch.equal(torch.stack(Grid(cells, 1.0).neighbours(u, before, after)), torch.stack(shifts))


def test_geometry():
    grid = Grid((2, 4), (1.0, 8.0))
    assert grid.spacing == (0.5, 2.0)
    assert grid.centres(1).tolist() == [[1, 3, 5, 7]]
    assert grid.centres(0).tolist() == [[0.25], [0.75]]


def test_only_an_even_grid_has_a_nyquist_mode_and_its_wavenumber_is_zero():
    assert_close(Grid(6, math.pi).wavenumbers(), [0, 2, 4, 0])
    assert_close(Grid(7, math.pi).wavenumbers(), [0, 2, 4, 6])


@pytest.mark.parametrize("cells", [8, 9])
def test_spectral_derivative_is_real_skew_and_exact_up_to_the_last_paired_mode(cells):
    grid = Grid(cells, 2 * math.pi)
    derivative, x, k = Linear(grid, 1j * grid.wavenumbers()), grid.centres().view(1, 1, -1), (cells - 1) // 2
    assert_close(derivative(torch.sin(k * x)), k * torch.cos(k * x))
    matrix = dense_matrix(derivative, cells)
    assert_close(matrix, -matrix.T)


@given(st.integers(1, 9), stencils)
def test_stencil_and_its_symbol_are_the_sum_written_out(cells, weights):
    stencil, u = Stencil(Grid(cells, 1.0), weights), noise(2, 1, cells)
    expected = sum(weight * u.roll(len(weights) // 2 - j, -1) for j, weight in enumerate(weights))
    assert_close(stencil(u), expected)
    assert_close(Linear(stencil.grid, stencil.symbol.exact)(u), expected)


def test_stencil_acts_along_the_last_axis_in_two_dimensions():
    stencil, u = Stencil(Grid((4, 5), 1.0), [1, -3, 2], axis=1), noise(2, 1, 4, 5)
    assert_close(Linear(stencil.grid, stencil.symbol.exact)(u), u.roll(1, -1) - 3 * u + 2 * u.roll(-1, -1))


def test_stencil_without_a_centre_is_refused():
    with pytest.raises(SetupError, match="odd number"):
        Stencil(Grid(8, 1.0), [-1, 1])


@pytest.mark.parametrize("z", [0, 1e-12, -1e-6, 1e-3j, -0.49, -0.51, 0.3 + 0.4j, -0.999, -1, 2j])
def test_function_of_the_operator_does_not_cancel_near_zero(z):
    for order, found in enumerate(phi_functions(torch.tensor([z], dtype=torch.complex128))):
        assert abs(complex(found) - sum(z**n / math.factorial(n + order) for n in range(30))) < 1e-14


def test_idle_channels_are_left_alone():
    stencil, u = Stencil(Grid(7, 1.0), [1, -3, 2]), noise(2, 3, 7)
    assert_close(stencil.with_idle_channels(2, 1)(u), torch.cat([stencil(u[:, :2]), 0 * u[:, 2:]], 1))


def test_constant_is_rounded_from_double_precision_for_each_dtype():
    constant = Constant(tensor([0.1]))
    assert constant.like(torch.zeros(1)).dtype == torch.float32
    assert constant.like(noise(1)).item() == 0.1


@given(st.lists(st.sampled_from([0, 1, -2, 0.5]), min_size=1, max_size=5))
def test_weighted_sum(weights):
    terms = noise(len(weights), 3)
    assert_close(weighted_sum(weights, terms), tensor(weights) @ terms)


@pytest.mark.parametrize(
    ("cells", "extent"), [(0, 1.0), (4.5, 1.0), (4, 0), (4, math.nan), ((4, 4), (1.0,)), ((), (1,))]
)
def test_impossible_grid_is_refused(cells, extent):
    with pytest.raises(SetupError):
        Grid(cells, extent)


@pytest.mark.parametrize("check", [require_count, require_positive, require_range])
@pytest.mark.parametrize("value", [-1, math.nan, math.inf, True, "1", None])
def test_bad_number_is_refused_by_name(check, value):
    with pytest.raises(SetupError, match="setting must be"):
        check("setting", value)
