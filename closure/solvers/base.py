"""The interfaces of schemes and solvers."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from closure.equations import Equation
from closure.loops import plain_scan, scanning_with
from closure.tensors import PerSample, State, StepSize

TABLEAUS: dict[str, dict[str, Any]] = json.loads(Path(__file__).with_name("tableaus.json").read_bytes())

# (t, u) -> u one snapshot interval later
Step = Callable[[PerSample, State], State]


class Scheme(ABC):
    """A one-step method. Unless it is exponential, `h` may differ between samples and may be 0."""

    name: str
    order: int
    has_error_estimate: bool = False

    def step(self, equation: Equation, t: PerSample, u: State, h: StepSize) -> State:
        return self.step_with_error(equation, t, u, h)[0]

    def step_with_error(self, equation: Equation, t: PerSample, u: State, h: StepSize) -> tuple[State, State]:
        """The next state, and an estimate of its error that shrinks as h ** order."""
        raise NotImplementedError

    def amplification(self, z: Tensor) -> Tensor:
        """The factor by which one step multiplies a mode of the linear operator, for z = h * eigenvalue."""
        return torch.exp(z)


@dataclass
class Work:
    """What a solve cost. One evaluation covers the whole batch."""

    steps: int = 0
    rejected_steps: int = 0
    physics_evaluations: int = 0
    network_evaluations: int = 0


class Solver(ABC):
    """Turns an equation and `dt` into a step that advances exactly `dt`."""

    @abstractmethod
    def bind(self, equation: Equation, dt: float, work: Work | None = None) -> Step:
        """Raises `SetupError` if the solver cannot work on this equation. Steps are tallied in `work`."""

    def count_work(self, equation: Equation, dt: float, t: PerSample, u: State, intervals: int = 1) -> Work:
        """Advance `u` over some intervals without acceleration, counting steps and evaluations."""
        work = Work()
        step = self.bind(_Counted(equation, work), dt, work)
        with torch.no_grad(), scanning_with(plain_scan):
            for index in range(intervals):
                u = step(t + index * dt, u)
        return work


class _Counted(Equation):
    def __init__(self, equation: Equation, work: Work) -> None:
        super().__init__(equation.grid, equation.linear)
        self.equation, self.work, self.channels, self.hidden = equation, work, equation.channels, equation.hidden
        self.has_network = any(True for _ in equation.parameters())

    def _count(self, physics: bool, network: bool) -> None:
        self.work.physics_evaluations += physics
        self.work.network_evaluations += network and self.has_network

    def explicit(self, t: PerSample, u: State) -> State:
        self._count(physics=True, network=True)
        return self.equation.explicit(t, u)

    def physics(self, t: PerSample, u: State) -> State:
        self._count(physics=True, network=False)
        return self.equation.physics(t, u)

    def learned(self, t: PerSample, u: State) -> State:
        self._count(physics=False, network=True)
        return self.equation.learned(t, u)

    def wall_lift(self, t: PerSample) -> State | None:
        return self.equation.wall_lift(t)

    def forward(self, t: PerSample, u: State) -> State:
        self._count(physics=True, network=True)
        return self.equation(t, u)
