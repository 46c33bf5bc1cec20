"""From a Config to the Resolved settings: each step measures some of the values that are `auto`."""

from pathlib import Path

from closure.acceleration import Accelerator
from closure.app.build import checks
from closure.app.build.spaceless import require_no_use_of_space
from closure.app.config import stored
from closure.app.config.schema import Config, Resolved
from closure.app.resolve import file, model, simulation, spaceless
from closure.app.resolve.earlier import with_settings_of_the_weights
from closure.app.resolve.fingerprint import fingerprint, request_digest, same_run, stamped
from closure.app.resolve.pending import complete, pending, provisional


def resolve(config: Config, notes: list[str], accelerator: Accelerator | None = None) -> Resolved:
    """`notes` gains lines that say what was chosen. Only a run that can work gets as far as making data."""
    filled_in = {"measured": sorted({*config.measured, *pending(config)}), "request_digest": request_digest(config)}
    config = outline(config, notes)
    if pending(config) or config.reduction.modes:
        checks.checked_model(provisional(config))
    config = spaceless.with_basis(with_data(config, notes, accelerator), notes, accelerator)
    config = model.from_training_data(config, notes, accelerator) if pending(config) else config
    return stamped(complete(config.replacing(filled_in)))


def outline(config: Config, notes: list[str]) -> Config:
    """All that can be decided at once, without simulating or storing any data."""
    config = with_settings_of_the_weights(config)
    require_no_use_of_space(config)
    config = file.from_file(config, notes) if config.data.path else simulation.outline(config, notes)
    require_no_use_of_space(config)  # now that a file has shown its axes
    return model.outline(spaceless.with_dense_network(config))


def with_data(config: Config, notes: list[str], accelerator: Accelerator | None = None) -> Config:
    """The outline, with everything that defines the data."""
    config = config if config.data.path else simulation.from_trials(config, notes, accelerator)
    checks.check_data(provisional(config), splits=())
    return config


def found_in(folder: Path, config: Config) -> Resolved | None:
    """The settings of the run in `folder`, if that is known to be what `config` gives today. No data is made."""
    if not (earlier := stored.read_beside(folder, config)):
        return None
    if earlier.request_digest == request_digest(config):
        # The same request measures the same values, as long as the code and the file are the same.
        settings = stamped(earlier)
    elif not pending(config):
        settings = resolve(config, [])
    else:
        return None
    return settings if same_run(earlier, settings) else None


__all__ = ["fingerprint", "found_in", "outline", "resolve", "same_run", "with_data"]
