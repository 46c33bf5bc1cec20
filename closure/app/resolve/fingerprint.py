"""When two datasets, or two runs, are the same. Caches, resuming, sweeps and tables all ask here."""

import inspect
import logging
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from closure.app.build import equations, files, models, simulations
from closure.app.build.targets import target
from closure.app.config import stored
from closure.app.config.arguments import INCIDENTAL_KEYS
from closure.app.config.schema import Call, Resolved, Settings
from closure.calibration import probes
from closure.files import digest, file_digest
from closure.keys import is_within, leaves, lookup
from closure.user_code.numbers import held_numbers

logger = logging.getLogger(__name__)
DIGESTS = ("code_digest", "behaviour_digest", "weights_digest", "data.digest")
# They say how other settings came about, or where something lies that a digest stands for.
DERIVING_KEYS = ("data.locate", "data.tolerance", "data.path", "run", "init")


def _without(values: dict[str, Any], *keys: str) -> dict[str, Any]:
    ignored = (*INCIDENTAL_KEYS, "measured", "request_digest", *keys)
    return {key: value for key, value in leaves(values).items() if not is_within(key, ignored)}


def fingerprint(settings: Resolved) -> str:
    """Of everything that decides a run's results, if the settings are `stamped`."""
    return digest(_without(settings.plain(), *DERIVING_KEYS))


def request_digest(settings: Settings[Any], exclude_defaults: bool = False) -> str:
    """Of the settings alone. Without their defaults, it outlasts the addition of a key, and can name a folder."""
    values = _without(
        settings.plain(exclude_defaults=exclude_defaults), *DIGESTS, "data.condition_axes", "reduction.digest"
    )
    return digest(values | {"run": settings.run and Path(settings.run).name})


def stamped(settings: Resolved) -> Resolved:
    """With the digests of the code, the data and the weights as they are now."""
    weights = given_weights(settings)
    return settings.replacing(
        {
            "behaviour_digest": behaviour_digest(settings),
            "code_digest": _code_digest(settings, *settings.model_calls),
            "weights_digest": file_digest(weights) if weights else settings.weights_digest if settings.init else None,
            "data.digest": data_digest(settings),
        }
    )


def given_weights(settings: Resolved) -> Path | None:
    """The file that run= evaluates, or that the run of init= was tested with, if it is there."""
    if not settings.source or not (settings.source / stored.FILE).is_file():
        return None
    path = settings.source / f"{(settings if settings.run else stored.read(settings.source)).training.keep}.pt"
    return path if path.is_file() else None


def _code_digest(settings: Resolved, *calls: Call) -> str | None:
    code, own = settings.context.code, [call for call in calls if call.is_own]
    named = [file_digest(path) for call in own for x in call.arguments.values() if (path := code.file(x))]
    return digest([*(code.digest(str(call.target)) for call in own), *named]) if own else None


def _duration(settings: Resolved) -> float:
    return settings.data.dt * (settings.data.spin_up + settings.data.test.snapshots)


def behaviour_digest(settings: Resolved) -> str:
    """Values show what the user's text cannot: an edit to this package, or to a file that their code reads."""
    coarse, term = equations.physics(settings), models.network(settings)
    held = held_numbers([coarse, term])
    with equations.trying(settings):
        network = probes.network_signature(term, models.network_channels(settings)[0], equations.state_grid(settings))
        return digest([probes.equation_signature(coarse, _duration(settings)), network, held])


def data_digest(settings: Resolved) -> str:
    if settings.data.path:
        return files.digest(settings)
    data, fine, starts = settings.data, equations.equation(settings, fine=True), simulations.starts(settings)
    first = simulations.first_trajectories(settings)
    states, given = starts.states(fine, first), starts.conditions(fine, first, data.dt, 64)
    # The data's own settings name each file, and its length must not rename the other splits.
    duration, observe = settings.data.dt * (settings.data.spin_up + 256), simulations.observation(settings)
    values = [probes.signature(lambda: states), probes.signature(lambda: observe(states))]
    values += [probes.signature(array.clone) for array in given.values()]
    values += held_numbers([equations.physics(settings, fine=True), starts.initial_condition])
    code = _code_digest(settings, data.fine, data.initial_condition, *data.samplers)
    with equations.trying(settings, fine=True):
        return digest([values, probes.equation_signature(fine, duration, states), code])


def warn_if_changed(run: Resolved, folder: Path) -> None:
    if run.behaviour_digest is None:
        has_changed = run.code_digest not in (None, _format_1_code_digest(run))
    else:
        has_changed = run.behaviour_digest != behaviour_digest(run)
    if has_changed:
        logger.warning(
            "The equation or the network has changed since %s was trained, and so may its forecasts.", folder
        )


def same_run(earlier: Resolved, settings: Resolved) -> bool:
    """`earlier` is as it was stored, and `settings` are stamped."""
    if earlier.behaviour_digest is None and earlier.code_digest in (None, _format_1_code_digest(settings)):
        today = DIGESTS[:-1] if earlier.data.path else DIGESTS
        earlier = earlier.replacing({key: lookup(settings.plain(), key) for key in today})
    return fingerprint(earlier) == fingerprint(settings)


def _format_1_code_digest(settings: Resolved) -> str:
    texts = []
    for name, call in (("pde", settings.pde), ("network", settings.network)):
        with suppress(OSError, TypeError):  # a notebook has no source file
            texts += [inspect.getsource(sys.modules[target(settings, call, name).__module__])] if call.is_own else []
    return digest(texts)
