"""The choice of a device, with GPUs that are only pretended."""

import multiprocessing

import pytest
import torch
from app_support import composed

from closure.app.build.placement import placement
from closure.app.resolve.pending import provisional
from closure.processes import workers


@pytest.mark.parametrize(
    ("overrides", "device"),
    [
        (["+experiment=ks_dto"], "cpu"),
        (["+experiment=ks_dto", "network.hidden=[128,128]"], "cuda"),
        (["+experiment=kolmogorov"], "cuda"),
    ],
)
def test_auto_takes_a_gpu_for_large_work_alone_and_says_so(overrides, device, monkeypatch):
    settings = provisional(composed(overrides))
    assert placement(settings) == (torch.device("cpu"), None) or torch.cuda.is_available()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    chosen = placement(settings)
    assert chosen.device.type == device and f"takes {device}" in chosen.reason
    assert placement(settings.replacing({"device": "cpu"})) == (torch.device("cpu"), None)


def test_workers_take_the_gpus_in_turn(monkeypatch):
    chosen = []
    monkeypatch.setattr(workers, "_prepare", lambda: None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
    for number in range(1, 5):
        monkeypatch.setattr(multiprocessing.current_process(), "_identity", (number,))
        with workers.working(4):
            pass
    assert chosen == [1, 0, 1, 0]
