"""Replays an update as a CUDA graph: one launch in place of thousands."""

import logging
from collections import Counter
from typing import NamedTuple

import torch
from torch import Tensor

from closure.data import Trajectories
from closure.loops import NotRecordable, plain_scan, scanning_with
from closure.models import Model
from closure.training.host_constants import HostConstants
from closure.training.objectives import UNDISTURBED, Disturbance
from closure.training.stage import Stage
from closure.training.update import Update

logger = logging.getLogger(__name__)
# Libraries pick algorithms and allocate on their first calls, which a graph must not contain.
UPDATES_BEFORE_CAPTURE = 3
# A ramp leaves each shape behind; epochs alternate between the full batch and the last, smaller one.
GRAPHS_KEPT = 2


class _Captured(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    loss: Tensor


def _tensors(batch: Trajectories, disturbance: Disturbance) -> list[Tensor]:
    tensors = batch.snapshots, batch.start_times, batch.derivatives, batch.conditions.rows, *disturbance
    return [x for x in tensors if x is not None]


class GraphedUpdate(Update):
    """Captures one graph for each shape of batch. Code that decides as it goes is run without one."""

    def __init__(self, model: Model, stage: Stage) -> None:
        super().__init__(model, stage)
        self._seen: Counter[torch.Size] = Counter()
        self.graphs: dict[torch.Size, _Captured] = {}
        self._constants = HostConstants()
        self._stream, self._can_capture = torch.cuda.Stream(self.vector.device), True

    def device_work(self, batch: Trajectories, disturbance: Disturbance = UNDISTURBED) -> Tensor:
        shape = batch.snapshots.shape
        self._seen[shape] += 1
        if self._can_capture and shape not in self.graphs:
            try:
                if self._seen[shape] <= UPDATES_BEFORE_CAPTURE:
                    return self._rehearse(batch, disturbance)
                self._capture(batch, disturbance)
            except (NotRecordable, RuntimeError) as error:
                self.graphs.clear()  # each holds memory of its own, which may be what ran out
                reason = str(error).strip().partition("\n")[0] or "Its solver decides as it goes."
                logger.info("This update cannot be captured as a CUDA graph, so it runs without one. %s", reason)
                self._can_capture = False
        if not self._can_capture:
            return super().device_work(batch, disturbance)
        graph, inputs, loss = self.graphs[shape]
        for static, fresh in zip(inputs, _tensors(batch, disturbance), strict=True):
            static.copy_(fresh)
        graph.replay()
        return loss.clone()

    def _rehearse(self, batch: Trajectories, disturbance: Disturbance) -> Tensor:
        """A real update on the capture's stream. Adaptive and implicit solvers refuse before it changes anything."""
        current = torch.cuda.current_stream(self.vector.device)
        self._stream.wait_stream(current)
        try:
            with torch.cuda.stream(self._stream), scanning_with(plain_scan, recording=True), self._constants:
                return super().device_work(batch, disturbance)
        finally:
            current.wait_stream(self._stream)

    def _capture(self, batch: Trajectories, disturbance: Disturbance) -> None:
        while len(self.graphs) >= GRAPHS_KEPT:
            del self.graphs[next(iter(self.graphs))]
        graph = torch.cuda.CUDAGraph()
        # A capture that fails does not restore the stream, which the outer context does.
        with torch.cuda.stream(self._stream), torch.cuda.graph(graph, stream=self._stream), self._constants:
            loss = super().device_work(batch, disturbance)
        self.graphs[batch.snapshots.shape] = _Captured(graph, _tensors(batch, disturbance), loss)
