"""What follows for a model with no axis of space: its network and, for a reduced model, its basis."""

from dataclasses import replace

import yaml

from closure.acceleration import Accelerator
from closure.app import CONFIG_DIR
from closure.app.build import checks, datasets
from closure.app.build.targets import section
from closure.app.config.schema import Config
from closure.app.resolve.pending import provisional
from closure.basis import fit_basis
from closure.data.basis_file import basis_digest
from closure.errors import SetupError
from closure.units import along_fields

FILES_OF_AUTO = ("network/auto.yaml", "network/convolutional.yaml")


def with_dense_network(config: Config) -> Config:
    """Where there is no space, network=auto stands for network=mlp. Values that were set elsewhere stay."""
    sources = config.context.sources
    if config.has_space or sources.get("network._target_") != FILES_OF_AUTO[0]:
        return config
    dense, given = yaml.safe_load((CONFIG_DIR / "network" / "mlp.yaml").read_bytes()), config.network.plain()
    own = {key: value for key, value in given.items() if sources.get(f"network.{key}") not in FILES_OF_AUTO}
    # Both files link the same scales, whose values are therefore known.
    linked = {key: given[key] for key, value in dense.items() if "${" in str(value)}
    return config.replacing({"network": dense | linked | own})


def with_basis(config: Config, notes: list[str], accelerator: Accelerator | None) -> Config:
    """Fits it to the training data, unless the config is that of a stored run, which brings its own."""
    if not config.reduction.modes or config.reduction.digest:
        return config
    if config.run:
        raise SetupError("The weights of run= do not belong to a newly fitted basis. Leave out the keys of reduction.")
    checks.check_data(settings := provisional(config))
    snapshots = datasets.on_grid(settings, "train", accelerator).snapshots
    with section("reduction", ["modes"]):
        basis = fit_basis(snapshots, config.reduction.modes)
    variance = ((snapshots - basis.mean) / along_fields(basis.scale, snapshots, 2)).square().mean()
    share = basis.project(snapshots).square().sum(2).mean() / variance
    notes.append(f"Basis        {len(basis)} POD modes, which hold {share:.2%} of the training data's variance")
    fitted = config.replacing({"reduction.digest": basis_digest(basis)})
    return Config.of(fitted.plain(exclude_unset=True), replace(config.context, basis=basis))
