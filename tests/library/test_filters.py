import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from library_cases import assert_close, noise

from closure.data.filters import FILTERS, block_average, gaussian, spectral_cutoff, subsample
from closure.errors import SetupError

sizes = st.tuples(st.integers(1, 12), st.integers(0, 30)).map(lambda pair: (pair[0], sum(pair)))


def wave(mode, points):
    return torch.cos(2 * math.pi * mode * torch.arange(points).double() / points + 0.3)


@given(sizes)
def test_block_average_is_the_mean_over_the_common_refinement(size):
    cells, fine = size
    u = noise(2, 1, fine)
    assert_close(block_average(u, [cells]), u.repeat_interleave(cells, -1).unflatten(-1, (cells, fine)).mean(-1))


@pytest.mark.parametrize("name", sorted(FILTERS.keys() - {"face_average"}))
def test_filters_keep_constants_and_treat_axes_alike(name):
    apply, u = FILTERS[name], noise(2, 1, 11, 12)
    assert_close(apply(torch.full_like(u, 3.0), [4, 6]), torch.full((2, 1, 4, 6), 3.0).double())
    assert_close(apply(u, [4, 6]), apply(u.mT, [6, 4]).mT)


@pytest.mark.parametrize("fine", [31, 32, 37])
def test_response_to_a_wave(fine):
    assert_close(spectral_cutoff(wave(3, fine) + wave(4, fine) + wave(9, fine), [8]), wave(3, 8))
    assert_close(subsample(wave(3, fine) + wave(9, fine), [8]), wave(3, 8) + wave(9, 8))
    damping = math.exp(-((2 * math.pi * 3 * 1.5 / 8) ** 2) / 24)
    assert_close(gaussian(wave(3, fine), [8], width=1.5), damping * wave(3, 8))


@pytest.mark.parametrize("name", FILTERS)
def test_refinement_is_refused(name):
    with pytest.raises(SetupError, match=r"pde\.cells"):
        FILTERS[name](noise(1, 1, 4), [5])
