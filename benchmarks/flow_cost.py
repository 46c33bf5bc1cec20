"""The correlation time of Kolmogorov flow against the cost of a forecast, for closures and for finer grids.

python -m benchmarks.flow_cost LABEL=RUN_FOLDER ...

The runs must share the test data of `kolmogorov_best`. Each finer grid starts from the fine state on its own grid,
which no closure is given, and again from the coarse state. A repeated command goes on from outputs/flow_cost.
"""

import csv
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

import closure
from benchmarks import timing
from benchmarks.cases import FLOW
from benchmarks.flow_resolution import settings_of
from closure.app.build import datasets, simulations
from closure.data.filters import face_average, resampled
from closure.evaluation.correlation import correlation_time, cosines
from closure.files import read_stamped, write_stamped
from closure.reporting.plots import figure, literal
from closure.rollout import advance, rollout
from closure.training.direct_search import MOST_CONSTANTS

FOLDER, COARSE, EXTENT, LEVEL = Path("outputs/flow_cost"), (64, 64), (2 * math.pi,) * 2, 0.95
STRIDE, TUNING_TIME, TRIES, BATCH = 5, 4.0, 12, 8
# Each has its cells along an axis, and how much finer the grid of its products is.
SPECTRAL = [(48, 1.0), (54, 1.0), (64, 1.0), (64, 1.25), (72, 1.0), (80, 1.0), (96, 1.0), (128, 1.0), (144, 1.0)]
CELLS_PER_STEP, WHEN_TUNING = (27, 24, 21, 18), 21  # a snapshot has the cells over so many steps
FINITE_VOLUMES = (64, 128, 256)
LINES = {("Spectral", "own"): "C0o-", ("Spectral", "coarse"): "C9o--", ("Finite volumes", "own"): "C2s-"}
CLOSURES = {"Learned": "C3", "Classical": "0.3"}
SETTINGS = cache(lambda: settings_of("+experiment=kolmogorov_best", *[x for x in sys.argv[1:] if x[:5] == "data."]))


@dataclass(frozen=True)
class Rival:
    """A solver with no network, which gives every `STRIDE`th snapshot."""

    cells: int
    steps_per_snapshot: float
    spectral: dict[str, float] | None = None

    def model(self) -> closure.ContinuousModel:
        grid, interval = closure.Grid((self.cells,) * 2, EXTENT), STRIDE * SETTINGS().data.dt
        step = interval / round(STRIDE * self.steps_per_snapshot)
        if self.spectral:
            equation, solver = closure.NavierStokes(grid, **FLOW, **self.spectral), closure.ETDRK(4)
            return closure.ContinuousModel(equation, closure.FixedSolver(solver, step), interval)
        staggered = closure.StaggeredFlow(grid, **FLOW)
        return closure.ContinuousModel(staggered, closure.FixedSolver(closure.RungeKutta("RK4"), step), interval)

    def state(self, vorticity: Tensor) -> Tensor:
        shape = (self.cells,) * 2
        if self.spectral:
            return resampled(vorticity, shape)
        return face_average(resampled(vorticity, (max(FINITE_VOLUMES),) * 2), shape, EXTENT)

    def coarse_vorticity(self, flow: Any, u: Tensor) -> Tensor:
        """For finite volumes it undoes the face average, by way of the stream function at the corners."""
        if not self.spectral:
            grid = flow.grid
            to_centres = math.prod(torch.exp(-0.5j * grid.spacing[a] * grid.wavenumbers(axis=a)) for a in grid.axes)
            exact = flow.symbols(flow.stream_function.exact * grid.wavenumbers_squared() * to_centres)
            u = flow.fields(exact, flow.vorticity_modes(u))
        return resampled(u, COARSE)

    def correlations(self, split: str, own_start: bool, until: float = math.inf) -> Tensor:
        """As (trajectory, time), until their mean is well below the level."""
        model, truth = self.model(), references(split)
        u, found = self.state(fine_starts(split) if own_start else truth[:, 0]), list[Tensor]()
        for index in range(1, truth.shape[1]):
            u = rollout(model, u[:, None], 1)[:, 0]
            found.append(cosines(self.coarse_vorticity(model.equation, u)[:, None], truth[:, index, None]))
            if index * model.dt >= until or (until == math.inf and found[-1].mean() < LEVEL - 0.04):
                break
        return torch.cat(found, 1).double()

    def score(self, own_start: bool) -> dict[str, float]:
        return correlation_time(self.correlations("test", own_start), LEVEL, self.model().dt)

    def forecast(self) -> Callable[[], Tensor]:
        return partial(rollout, self.model(), self.state(references("test")[:BATCH, 0])[:, None], 20 // STRIDE)


@cache
def references(split: str) -> Tensor:
    return datasets.load(SETTINGS(), split).snapshots[:, SETTINGS().evaluation.context - 1 :: STRIDE].clone()


@cache
def fine_starts(split: str) -> Tensor:
    settings, path = SETTINGS(), FOLDER / f"{split}.npy"
    if not path.is_file():
        fine, steps = simulations.simulation(settings, split), settings.data.spin_up + settings.evaluation.context - 1
        pairs = (rows.tolist() for rows in torch.arange(len(references(split))).split(2))
        starts = (fine.starts(simulations.seed(settings, split), rows) for rows in pairs)
        np.save(path, torch.cat([rollout(fine.model, u[:, None], steps)[:, -1] for u in starts]).numpy())
    found = torch.from_numpy(np.load(path))
    if not torch.allclose(resampled(found, COARSE), references(split)[:, 0], atol=1e-3):
        sys.exit(f"The {split} data is not from the starts in {path}. Delete both, and train the closures again.")
    return found


def kept(name: str, make: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    if not (path := FOLDER / f"{name}.json").is_file():
        write_stamped(path, {"content": make()})
    return (read_stamped(path) or {})["content"]


def tuned_filter(cells: int, refinement: float) -> dict[str, float]:
    """By the mean logarithm of 1 - correlation on the validation data, which is far less noisy than the score."""

    def options(x: np.ndarray) -> dict[str, float]:
        return {"dealiasing": refinement, "filter_rate": math.exp(x[0]), "filter_cutoff": float(x[1])}

    def error(x: np.ndarray) -> float:
        rival = Rival(cells, cells / WHEN_TUNING, options(x))
        return float((1 - rival.correlations("validation", True, TUNING_TIME)[:, -1]).log().mean())

    simplex = np.array([[4.0, 0.7], [3.2, 0.65], [4.3, 0.62]]) - [2.5 * (refinement > 1), 0.3 * (refinement > 1)]
    search = {"initial_simplex": simplex, "maxfev": TRIES}
    return options(minimize(error, simplex[0], method="Nelder-Mead", bounds=[(-3, 8), (0, 0.95)], options=search).x)


def rivals() -> dict[tuple[str, str], Rival]:
    found = {("Finite volumes", f"{cells}²"): Rival(cells, cells / 26) for cells in FINITE_VOLUMES}
    for cells, refinement in SPECTRAL:
        options = kept(f"filter-{cells}-{refinement}", partial(tuned_filter, cells, refinement))
        for steps in {round(STRIDE * cells / share) / STRIDE for share in CELLS_PER_STEP}:
            products = f", products on {refinement * cells:.0f}²" * (refinement > 1)
            found["Spectral", f"{cells}², {steps:g} steps{products}"] = Rival(cells, steps, options)
    return found


def recorded(forecast: Callable[[], Any]) -> Callable[[], None]:
    """With an accelerator of its own, since one would not keep the recordings of so many models."""
    accelerator = closure.Accelerator(True)

    def run() -> None:
        with accelerator.active():
            forecast()

    run()
    return run


def measured(runs: dict[str, str]) -> list[dict[str, Any]]:
    rows, forecasts = [], {}
    for (kind, name), rival in rivals().items():
        forecasts[kind, name] = rival.forecast()
        for start in ("own", "coarse"):
            score = kept(f"{kind} {name} {start}", partial(rival.score, start == "own"))
            rows.append({"kind": kind, "name": name, "start": start} | score)
    for name, folder in runs.items():
        run = closure.load(folder)
        if datasets.path(run._resolved, "test").name != datasets.path(SETTINGS(), "test").name:
            sys.exit(f"{folder} has other test data. Train it with data=kolmogorov_long evaluation=kolmogorov_long.")
        state = run.model.initial_state(references("test")[:BATCH, 0])
        steps, times = round(20 * SETTINGS().data.dt / run.dt), torch.zeros(BATCH)
        kind = "Learned" if run.metrics["parameters"] > MOST_CONSTANTS else "Classical"
        forecasts[kind, name] = partial(advance, run.model, state, steps, times)
        rows.append({"kind": kind, "name": name, "start": "coarse"} | run.metrics["test"]["correlation_time"])
    seconds = timing.interleaved({str(key): recorded(forecast) for key, forecast in forecasts.items()}, 7)
    costs = {key: [1e3 * x / BATCH / (20 * SETTINGS().data.dt) for x in seconds[str(key)]] for key in forecasts}
    return [row | dict(zip(("ms", "ms_spread"), costs[row["kind"], row["name"]], strict=True)) for row in rows]


def front(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Those that no cheaper one beats. Taking them on the test data favours the rivals."""
    best = [row for row in rows if all(x["value"] < row["value"] for x in rows if x["ms"] < row["ms"])]
    return sorted(best, key=lambda row: row["ms"])


def draw(rows: list[dict[str, Any]]) -> None:
    with figure(FOLDER / "flow_cost.png", size=(7.6, 4.8)) as axis:
        for (kind, start), style in LINES.items():
            line = front([row for row in rows if (row["kind"], row["start"]) == (kind, start)])
            points = ([row[key] for row in line] for key in ("ms", "value", "stderr"))
            axis.errorbar(*points, fmt=style, markersize=4, label=f"{kind}, {start} start")
            for grid, row in {row["name"].split(",")[0]: row for row in line if start == "own"}.items():
                axis.annotate(grid, (row["ms"], row["value"]), (-5, 5), textcoords="offset points", ha="right", size=8)
        for row, marker in zip((x for x in rows if x["kind"] in CLOSURES), cycle("*DPXv^<>ph")):
            style = {"fmt": marker, "markersize": 7, "color": CLOSURES[row["kind"]]}
            axis.errorbar(row["ms"], row["value"], row["stderr"], label=literal(row["name"]), **style)
        axis.set(xscale="log", xlabel="milliseconds for one time unit of one forecast", ylabel="correlation time")
        axis.margins(x=0.1)
        axis.xaxis.set_major_formatter("{x:g}")
        axis.grid(alpha=0.3, which="both")
        axis.legend(fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))


@torch.no_grad()
def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    with closure.Accelerator(True).active():
        rows = measured(dict(x.split("=", 1) for x in sys.argv[1:] if x[:5] != "data."))
    with (FOLDER / "flow_cost.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows({k: round(x, 3) if isinstance(x, float) else x for k, x in row.items()} for row in rows)
    draw(rows)
    print(f"Wrote {FOLDER}, on {timing.hardware()}.")


if __name__ == "__main__":
    main()
