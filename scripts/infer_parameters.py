"""The two parameter-inference examples of Sanderse et al. (2022): python scripts/infer_parameters.py [FIGURE.png]"""

import math
import sys
from pathlib import Path

import torch
from torch import Tensor, nn

from closure import ContinuousModel, Equation, FixedSolver, Grid, RungeKutta, Stage, Trainer, Trajectories
from closure.reporting.plots import figure
from closure.rollout import rollout


class Proportional(Equation):
    """du/dt = theta * matrix @ u, in a single cell."""

    def __init__(self, matrix: list[list[float]], theta: float) -> None:
        super().__init__(Grid(1, 1.0))
        self.channels, self.matrix = len(matrix), torch.tensor(matrix, dtype=torch.float64)
        self.theta = nn.Parameter(torch.tensor(theta, dtype=torch.float64))

    def explicit(self, t: Tensor, u: Tensor) -> Tensor:
        return self.theta * (self.matrix @ u)


def euler_growth_rate(true_rate: float = 0.2, dt: float = 2.0, steps: int = 5) -> float:
    """The rate with which forward Euler lands on the exact solution at the final time."""
    equation, span = Proportional([[1.0]], true_rate), dt * steps
    ends = torch.tensor([1.0, math.exp(true_rate * span)], dtype=torch.float64).view(1, 2, 1, 1)
    data = Trajectories(ends, span, torch.zeros(1))
    model = ContinuousModel(equation, FixedSolver(RungeKutta("Euler"), dt), span)
    stage = Stage(unroll=1, updates=10, batch_size=1, optimiser="gauss_newton", learning_rate=1, schedule="constant")
    Trainer(model, stage, data, data).fit()
    return equation.theta.item()


@torch.no_grad()
def oscillator_losses(thetas: Tensor, true_theta: float = 1.0, dt: float = 0.25, steps: int = 80) -> dict[str, Tensor]:
    """The squared error of each theta at the final time, and its mean along the trajectory."""
    angles = true_theta * dt * torch.arange(steps + 1, dtype=torch.float64)
    exact = torch.stack([angles.cos(), -angles.sin()], 1)[None, :, :, None]
    errors = []
    for theta in thetas.tolist():
        model = ContinuousModel(Proportional([[0, 1], [-1, 0]], theta), FixedSolver(RungeKutta("RK4")), dt)
        errors.append((rollout(model, exact[:, :1], steps) - exact[:, 1:]).square().sum((0, 2, 3)))
    return {"end-point fitting": torch.stack(errors)[:, -1], "trajectory fitting": torch.stack(errors).mean(1)}


def main(path: Path) -> None:
    print(f"du/dt = 0.2 u, fitted through forward Euler with a step of 2: theta = {euler_growth_rate():.4f}")
    thetas = torch.linspace(0, 2, 201, dtype=torch.float64)
    with figure(path, "An oscillator of frequency 1, solved by RK4 to t = 20") as axis:
        for name, losses in oscillator_losses(thetas).items():
            axis.plot(thetas, losses, label=name)
        axis.set(xlabel="theta", ylabel="loss")
        axis.figure.legend(loc="outside lower center", ncols=2)
    print(f"The oscillator's losses: {path}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "outputs/loss_landscape.png"))
