"""The cache of compiled kernels, forked processes and Python threads."""

import logging
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import pytest
import torch
from acceleration_support import Layer, assert_equal, closed, forecast, uncompiled
from numba.core import caching

import closure
from closure.acceleration.loading import compile_cached

HERE = Path(__file__).parent


def double(x):
    """Stands for the kernels, which take half a minute to compile."""
    return 2 * x


def load(kind=numba.float64):
    return compile_cached(double, f"double_{kind}", (kind,))


def python(code, **environment):
    paths = os.pathsep.join([str(HERE), str(Path(closure.__file__).parent.parent)])
    return subprocess.Popen([sys.executable, "-c", code], env=os.environ | environment | {"PYTHONPATH": paths})


def exit_code(process):
    try:
        return process.wait(300)
    finally:
        process.kill()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("suffix", ["nbi", "nbc", "sha256"])
@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: data[:-40] + bytes(40)])
def test_a_damaged_cache_heals(suffix, damage, cache):
    load()
    (path,) = cache.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    healed, again = load(), load()
    assert healed(2.0) == again(2.0) == 4 and healed.stats.cache_misses and again.stats.cache_hits


def test_first_runs_at_once_leave_a_sound_cache(cache):
    code = "from test_processes_and_threads import *; assert load(numba.{})(2) == 4"
    runs = [python(code.format(kind), NUMBA_CACHE_DIR=str(cache)) for kind in ("float64", "float32", "float64")]
    assert [exit_code(run) for run in runs] == [0, 0, 0]
    for kind in (numba.float32, numba.float64):
        assert load(kind).stats.cache_hits and load(kind)(2) == 4


@pytest.mark.parametrize("temporary_folder", ["writable", "missing"])
def test_an_installation_and_a_home_that_cannot_be_written(temporary_folder, tmp_path, monkeypatch, caplog):
    def refuse(_):
        raise PermissionError

    (tmp_path / "writable").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / temporary_folder))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    for locator in (caching.InTreeCacheLocator, caching.UserWideCacheLocator):
        monkeypatch.setattr(locator, "ensure_cache_path", refuse)
    with caplog.at_level(logging.WARNING):
        first, second = load(), load()
    assert first(2.0) == second(2.0) == 4
    assert bool(second.stats.cache_hits) == (temporary_folder == "writable") == ("NUMBA_CACHE_DIR" not in caplog.text)


POOL = """
import multiprocessing, torch, closure
from acceleration_support import *
torch.set_num_threads(2)
model, accelerator = closed(Layer(lambda _, x: x.tanh(), 1.0)), closure.Accelerator(True)

def work(batch):
    with torch.no_grad(), accelerator.active():
        (values,) = forecast(model, batch=batch)
    assert accelerator.tiers() == {"kernels"}
    return values.tolist(), torch.ones(10**6).mul(2).sum().item()

before = work(20)
with multiprocessing.get_context("fork").Pool(2) as pool:
    found = pool.map_async(work, [20, 7, 20]).get(120)
assert found == [before, work(7), work(20)]
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, forking is unsafe or impossible")
def test_a_pool_of_forked_processes_after_a_forecast():
    assert exit_code(python(POOL, NUMBA_NUM_THREADS="2")) == 0


def test_python_threads_share_a_model_and_an_accelerator():
    model, accelerator, threads = (
        closed(Layer(lambda _, x: x.tanh(), 1.0)),
        closure.Accelerator(),
        torch.get_num_threads(),
    )

    def work(batch):
        with uncompiled(accelerator):
            return forecast(model, batch=batch)

    batches = [3, 20, 9, 20] * 8
    torch.set_num_threads(2)
    try:
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(work, batches))
    finally:
        torch.set_num_threads(threads)
    assert_equal(found, [work(batch) for batch in batches])
    assert accelerator.tiers() == {"kernels"}
