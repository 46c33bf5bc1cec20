"""The figures of the thesis that need no run, each with its small computation."""

from pathlib import Path

import torch
from torch import Tensor, nn

from closure.equations import Equation
from closure.grid import Grid
from closure.models import DiscreteModel
from closure.reporting.plots import figure
from closure.rollout import rollout
from closure.solvers import RungeKutta
from closure.tensors import PerSample, State
from closure.training import Stage


class _Diffusion(Equation):
    """With u = -1 to the left of the domain and u = 1 to its right."""

    def explicit(self, t: PerSample, u: State) -> State:
        edge = torch.ones_like(u[..., :1])
        return 1e-3 * torch.cat([-edge, u, edge], -1).diff(n=2) / self.grid.spacing[-1] ** 2


def backward_diffusion(path: Path) -> None:
    """Thesis Figure 3.1."""
    equation, scheme, step = _Diffusion(Grid(100, 1.0)), RungeKutta("SSPRK54"), 0.01
    x = equation.grid.centres()
    time, u = 0.0, torch.sign(torch.sin(2 * torch.pi * (x - 0.5) * 1.5)).view(1, 1, -1) * -1
    with figure(path, rows=2, columns=2, size=(8.0, 5.0), sharex=True) as axes:
        for axis, target in zip(axes.flat, (0.0, 10.0, 9.1, 9.0), strict=True):
            for _ in range(round(abs(target - time) / step)):
                u = scheme.step(equation, u.new_zeros(1, 1, 1), u, step if target > time else -step)
            axis.plot(x, u.flatten())
            axis.set(title=f"t = {target:g}" + ", solved backwards" * (target < time), xlabel="x", ylabel="u")
            time = target


def oscillator(path: Path, steps: int = 80, dt: float = 0.8, updates: int = 150) -> None:
    """Thesis Figure 4.5: two fully connected layers, fitted to (cos t, sin t) over ten periods at once."""
    times = dt * torch.arange(steps + 1)
    reference = torch.stack([times.cos(), times.sin()], 1)[None, :, :, None]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = DiscreteModel(nn.Sequential(nn.Conv1d(2, 8, 1), nn.Tanh(), nn.Conv1d(8, 2, 1)), dt, 2)

    def predict() -> Tensor:
        return torch.cat([reference[:, :1], rollout(model, reference[:, :1], steps)], 1)

    before, optimiser = predict().detach(), torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(updates):
        optimiser.zero_grad()
        nn.functional.mse_loss(predict(), reference).backward()
        optimiser.step()
    with figure(path, columns=2, size=(9.0, 3.6)) as axes:
        for axis, (title, found) in zip(axes, {"untrained": before, "trained": predict()}.items(), strict=True):
            for channel, name in enumerate(("cos t", "sin t")):
                axis.plot(times, reference[0, :, channel], f"C{channel}:", label=name)
                axis.plot(times, found[0, :, channel].detach(), f"C{channel}", label="its prediction")
            axis.set(title=title, xlabel="t")
        axes[0].legend()


def teacher_forcing(path: Path) -> None:
    """Thesis Figure 4.6."""
    stage, epochs = Stage(epochs=750, teacher_forcing=100), range(751)
    with figure(path) as axis:
        axis.plot(epochs, [stage.teacher_rate(epoch) for epoch in epochs])
        axis.set(xlabel="epoch", ylabel="teacher forcing rate")
        axis.grid(alpha=0.3)
