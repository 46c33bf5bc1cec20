"""Refuses the settings that need an axis of space, where the data or the model's state has none."""

from closure.app.config.schema import Config
from closure.errors import SetupError


def require_no_use_of_space(config: Config) -> None:
    pde, data, stages = config.pde, config.data, (config.training.stages or {}).values()
    of_the_data = {
        "data.filter": data.filter != "block_average",
        "data.shifts": data.shifts not in (1, "auto"),
        **{f"data.{key}": getattr(data, key) for key in ("x", "endpoint", "periodic")},
        "data.fine.cells": not data.path and data.fine.cells != (),
    }
    of_the_state = {
        "pde.boundary": pde.boundary == "inflow" if pde.cells else pde.boundary != "periodic",
        "pde.subgrid": pde.subgrid,
        "training.mirror": config.training.mirror or any(stage.get("mirror") for stage in stages),
        "evaluation.cells": config.evaluation.cells,
        "evaluation.domain_factor": config.evaluation.domain_factor > 1,
        **{f"The condition {name}": "space" in along for name, along in data.condition_axes.items()},
        "The balance in evaluation.diagnostics": "balance" in config.evaluation.diagnostics,
        "The spectrum in evaluation.diagnostics": "spectrum" in config.evaluation.diagnostics,
    }
    if not config.has_space:
        used = of_the_state if pde.cells else of_the_data | of_the_state
        what = "the coefficients of a reduced model have" if pde.cells else "this system has"
        if key := next((key for key, is_used in used.items() if is_used), None):
            raise SetupError(f"{key} needs an axis of space, and {what} none. Leave it out.")
