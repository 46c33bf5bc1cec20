"""The settings that given weights belong to: those of run=, of init= or of the thesis's author."""

from dataclasses import replace

from closure.app.config import stored
from closure.app.config.schema import Config, Resolved
from closure.app.resolve.pending import NEUTRAL, pending
from closure.errors import SetupError
from closure.keys import is_within, leaves, lookup

# With other values for these, the same weights would be another function.
OF_THE_NETWORK = (
    "network",
    "units",
    "reduction.modes",
    "model.kind",
    "model.physics",
    "model.prediction",
    "model.conditions",
)
ONLY_AT_THE_START = "network.last_layer_gain"


def with_settings_of_the_weights(config: Config) -> Config:
    """The weights belong to the scales and sizes that were measured for them."""
    if config.weights:  # the thesis's own network neither shifts nor scales
        return config.replacing(
            {f"network.{key}": NEUTRAL[key] for key in ("input_shift", "input_scale", "output_scale")}
        )
    if not config.source or (config.run and not (config.source / stored.FILE).is_file()):
        return config
    if config.resume:  # which has them already, and may outlive its source
        return config
    trained = stored.read(config.source)
    if not config.run:
        return _for_further_training(config, trained)
    own = [x for x in pending(config) if x == "data.dt" or not is_within(x, ["data", "solver", "pde.domain_extent"])]
    return config.replacing({key: lookup(trained.plain(), key) for key in (*own, "units.conditions")})


def _for_further_training(config: Config, trained: Resolved) -> Config:
    theirs, sources = trained.plain(), config.context.sources
    waiting = [key for key in pending(config) if is_within(key, ["network", "scaling", "units", "model"])]
    changes = {key: lookup(theirs, key) for key in (*waiting, "units.conditions")}
    if "=" not in sources.get("training.starts", ""):  # any later start would be from random weights
        changes["training.starts"] = 1
    if config.network.target == trained.network.target or "=" in sources.get("network._target_", ""):
        config = config.replacing(changes)
    ours = config.plain()
    for key in sorted(leaves(ours).keys() | leaves(theirs).keys()):
        is_chosen = key == ONLY_AT_THE_START or "=" in sources.get(key, "")
        if is_within(key, OF_THE_NETWORK) and not is_chosen and lookup(ours, key) != lookup(theirs, key):
            raise SetupError(
                f"The weights in {config.source} belong to {key}={lookup(theirs, key)}, and this run has "
                f"{lookup(ours, key)}. Give it that network and model, or let init= bring all its settings."
            )
    config = config.replacing({"reduction.digest": trained.reduction.digest})
    return Config.of(config.plain(exclude_unset=True), replace(config.context, basis=trained.context.basis))
