"""The runs of the `climate` diagnostic: those of the fine simulation, which are cached, and those of coarse models."""

from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from closure import resources
from closure.app.build import datasets, equations, models, simulations
from closure.app.config.schema import Resolved
from closure.data.initial_conditions import draw_states
from closure.errors import SetupError
from closure.evaluation.climate import Climate, climate, comparison, quantity_names
from closure.files import digest, read_stamped, write_stamped
from closure.models import ContinuousModel, Model
from closure.modules import example_weight
from closure.reporting.progress import progress_bar

# They seed the starts of each ensemble, and follow those of the data's splits.
ENSEMBLES = {"test": 3, "validation": 4, "coarse": 5}


def require_possible(settings: Resolved) -> None:
    pde, data = settings.pde, settings.data
    if data.path or data.conditions or pde.boundary != "periodic" or pde.subgrid or not settings.has_space:
        raise SetupError(
            "The climate diagnostic needs a simulated equation on a periodic grid, with no conditions and no subgrid "
            "variable. Use long_run."
        )
    if fixed := settings.evaluation.climate_baseline.keys() & type(pde).model_fields.keys():
        raise SetupError(
            f"evaluation.climate_baseline cannot change pde.{min(fixed)}. Give it the equation's own keys."
        )
    if quantity_names(equations.equation(settings, fine=True)) != quantity_names(_yardstick(settings).equation):
        raise SetupError("The climate diagnostic needs the same fields on the fine and the coarse grid. Use long_run.")
    if not all(_path(settings, "test", row).is_file() for row in range(settings.evaluation.climate_runs)):
        resources.require_writable(Path(data.cache_dir).expanduser(), "data.cache_dir")


def scores(settings: Resolved, model: Model, unclosed: ContinuousModel) -> dict[str, Any]:
    test, validation = (reference(settings, ensemble) for ensemble in ("test", "validation"))
    like = example_weight(model)
    yardstick = _yardstick(settings)
    found, baseline = of_coarse(settings, model, unclosed, like), of_coarse(settings, yardstick, yardstick, like)
    return comparison(found, baseline, test, validation, unclosed.equation.grid)


def _yardstick(settings: Resolved) -> ContinuousModel:
    """The coarse equation that scores 0."""
    changes = {f"pde.{key}": value for key, value in settings.evaluation.climate_baseline.items()}
    return models.baseline(settings.replacing(changes))


def of_coarse(settings: Resolved, model: Model, unclosed: ContinuousModel, like: torch.Tensor) -> Climate:
    """From starts of their own, after as long a spin-up as the fine runs have."""
    data, scoring, fine = settings.data, settings.evaluation, simulations.simulation(settings, "test")
    seed = data.seed, ENSEMBLES["coarse"]
    drawn = torch.from_numpy(draw_states(fine.initial_condition, fine.model.equation, seed, scoring.climate_runs))
    starts = unclosed.equation.constrained(fine.observe(drawn)).to(like)
    spin_up = (data.early_spin_up + data.spin_up) // data.stride
    start_time = data.spin_up * data.dt - spin_up * settings.interval  # so that both spin-ups end at one time
    with progress_bar("Simulating a coarse climate") as report:
        return climate(model, unclosed, starts, spin_up, scoring.long_run_steps, report, start_time)


def reference(settings: Resolved, ensemble: str) -> Climate:
    """Each run is stored once it has ended, and a larger ensemble begins with a smaller one."""
    paths = [_path(settings, ensemble, row) for row in range(settings.evaluation.climate_runs)]
    if not all(path.is_file() for path in paths):
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        with FileLock(paths[0].with_name(f".{ensemble}.lock")), datasets.accelerator_for(settings, data=True).active():
            _simulate(settings, ensemble, {row: path for row, path in enumerate(paths) if not path.is_file()})
    return Climate.joined([Climate.of(read_stamped(path) or {}) for path in paths])


def _steps(settings: Resolved) -> int:
    return settings.evaluation.long_run_steps * settings.data.stride


def _path(settings: Resolved, ensemble: str, row: int) -> Path:
    label, key = datasets.fine_entry(settings)
    folder = f"{label}-climate-{digest(key | {'steps': _steps(settings)})}"
    return Path(settings.data.cache_dir).expanduser() / folder / f"{ensemble}-{row}.json"


def _simulate(settings: Resolved, ensemble: str, paths: dict[int, Path]) -> None:
    fine, missing = simulations.simulation(settings, "test"), list(paths)
    model, size = fine.model.to(fine.device), fine.chunk_size
    for rows in (missing[first : first + size] for first in range(0, len(missing), size)):
        which = ", ".join(str(row + 1) for row in rows)
        with progress_bar(f"Simulating the {ensemble} climate, run {which} of {missing[-1] + 1}") as report:
            starts = fine.starts((settings.data.seed, ENSEMBLES[ensemble]), rows)
            found = climate(model, model, starts, fine.spin_up, _steps(settings), report)
        if found.diverged:
            raise SetupError("A fine run of the climate diagnostic blew up. Shorten data.solver.step.")
        for index, row in enumerate(rows):
            write_stamped(paths[row], found.select(slice(index, index + 1)).plain())
