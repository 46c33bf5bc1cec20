"""The picture of docs/index.md, from the run on that page: python scripts/draw_first_run.py RUN_DIR [FIGURE.png]"""

import sys
from pathlib import Path

import torch
from torch import Tensor

import closure
from closure.reporting.plots import figure
from closure.rollout import rollout

TEST_SPLIT = 2  # with data.seed, the place of a split seeds its starts


def fine_solution(trained: closure.TrainedModel, steps: int) -> tuple[closure.Grid, Tensor]:
    """The first test trajectory before it was filtered, which a run does not store."""
    pde, data = trained.settings["pde"], trained.settings["data"]
    grid = closure.Grid(data["fine"]["cells"], pde["domain_extent"])
    equation = closure.CustomEquation(grid, pde["linear"], pde["convection"])
    model = closure.ContinuousModel(equation, closure.FixedSolver(closure.ETDRK(4), data["solver"]["step"]), trained.dt)
    simulation = closure.Simulation(model, closure.RandomWaves(), observe=lambda u: u)
    return grid, simulation.run([data["seed"], TEST_SPLIT], 1, steps + 1, derivatives=False).snapshots


@torch.no_grad()
def main(run: Path, path: Path) -> None:
    trained = closure.load(run, accelerate=False)
    steps = trained.settings["evaluation"]["steps"]
    reference = trained.data("test").snapshots[:1, : steps + 1]
    fine_grid, fine = fine_solution(trained, steps)
    torch.testing.assert_close(closure.block_average(fine, trained.grid.shape).to(reference), reference)

    coarse = closure.ContinuousModel(trained.model.equation.base, trained.model.solver, trained.dt)
    forecasts = {
        "Coarse equation alone": (rollout(coarse, reference[:, :1], steps), "tab:red"),
        "Coarse equation + network": (trained.forecast(reference[:, :1], steps), "tab:blue"),
    }
    (cells,), truth = trained.grid.shape, reference[0, -1, 0].numpy()
    edges = torch.linspace(0, trained.grid.domain_extent[0], cells + 1)
    with figure(path, columns=3, size=(9.6, 3.5), sharey=True) as axes:
        axes[0].plot(fine_grid.centres(), fine[0, -1, 0], color="tab:orange", label=f"on {fine.shape[-1]} cells")
        axes[0].set(title="Fine solution", ylabel=f"u at t = {steps * trained.dt:g}")
        for axis, (title, (forecast, colour)) in zip(axes[1:], forecasts.items(), strict=True):
            last = forecast[0, -1, 0].numpy()
            label = f"error of the forecast: {((last - truth) ** 2).mean() ** 0.5:.3f}"
            axis.stairs(last, edges, baseline=truth, fill=True, color=colour, label=label)
            axis.set(title=title)
        for axis in axes:
            axis.stairs(truth, edges, baseline=None, color="black", label=f"reference: {cells} cell averages")
            axis.set(xlabel="x", xlim=(edges[0], edges[-1]))
            axis.legend(loc="upper center", fontsize="small")
        low, high = axes[0].get_ylim()
        axes[0].set_ylim(1.05 * low, high + 0.25 * (high - low))  # room for the legends
    print(f"The picture: {path}")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2] if len(sys.argv) > 2 else "outputs/first_run.png"))
