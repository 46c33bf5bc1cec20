"""The settings that given weights belong to: those of run=, of init= or of the thesis's author."""

from dataclasses import replace

from closure.app.config import stored
from closure.app.config.schema import Config, Resolved
from closure.app.resolve.pending import NEUTRAL, pending
from closure.errors import SetupError
from closure.keys import is_within, leaves, lookup

# With other values for these, the same weights would be another function.
OF_THE_NETWORK = (
    *("network", "units.network", "units.conditions", "reduction.modes"),
    *("model.kind", "model.physics", "model.prediction", "model.conditions"),
)
ONLY_AT_THE_START = "network.last_layer_gain"
SIZES = ("shift", "scale", "term")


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
    for key in ("data.variable", "model.conditions"):
        ours, theirs = (lookup(x.plain(), key) for x in (config, trained))
        if (
            isinstance(ours, list)
            and isinstance(theirs, list)
            and any(x in theirs[:n] + theirs[n + 1 :] for n, x in enumerate(ours))
        ):
            raise SetupError(f"The weights in {config.source} read {key}={theirs}. Give those in the same order.")
    if not config.run:
        return _for_further_training(config, trained)
    own = [x for x in pending(config) if x == "data.dt" or not is_within(x, ["data", "solver", "pde.domain_extent"])]
    return config.replacing({key: lookup(trained.plain(), key) for key in (*own, "units.conditions")})


def _for_further_training(config: Config, trained: Resolved) -> Config:
    theirs, sources = trained.plain(), config.context.sources
    measured = [f"units.{size}" for size in SIZES]
    waiting = [
        x for x in pending(config) if is_within(x, ["network", "scaling", "units", "model"]) and x not in measured
    ]
    changes = {key: lookup(theirs, key) for key in (*waiting, "units.conditions")}
    if trained.units.network and trained.units.scale:  # the loss and the scores take those of the new data
        changes["units.of_network"] = trained.units.of_network or {size: theirs["units"][size] for size in SIZES}
    if "=" not in sources.get("training.starts", ""):  # any later start would be from random weights
        changes["training.starts"] = 1
    if config.network.target == trained.network.target:
        config = config.replacing(changes)
    ours = config.plain()
    for key in sorted({*leaves(ours), *leaves(theirs)}):
        # An argument of the user's own class may, for instance, freeze a layer.
        is_own_argument = key.startswith("network.") and config.network.is_own and "=" in sources.get(key, "")
        is_chosen = key == ONLY_AT_THE_START or is_own_argument
        if is_within(key, OF_THE_NETWORK) and not is_chosen and lookup(ours, key) != lookup(theirs, key):
            raise SetupError(
                f"The weights in {config.source} belong to {key}={lookup(theirs, key)}, and this run has "
                f"{lookup(ours, key)}. Keep the network and the model of that run."
            )
    config = config.replacing({"reduction.digest": trained.reduction.digest})
    return Config.of(config.plain(exclude_unset=True), replace(config.context, basis=trained.context.basis))
