import gc
import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

# Tensors here are tiny, and test processes may share few cores.
torch.set_num_threads(1)
# By default, garbage collection walks the objects of torch and numba often enough to take 3% of the tests' time.
gc.set_threshold(20_000)

settings.register_profile("closure", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("closure")


@pytest.fixture(scope="session")
def reference_dir():
    folder = os.environ.get("CLOSURE_REFERENCE_DIR")
    if not folder:
        pytest.skip("CLOSURE_REFERENCE_DIR is not set: it names the folder with public-data/ and author-weights/")
    return Path(folder)
