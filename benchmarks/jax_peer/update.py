"""One compiled training update, and the forms of it that are worth timing."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np
import optax
from jax import Array, lax
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from benchmarks.cases import Case

from .losses import loss
from .network import Weights
from .strategies import Strategy, gpu_strategies, strategies

HostWeights = Sequence[np.ndarray]  # in the order and layout of PyTorch's parameters

# So small that every timed update does the same work, adaptive steps included.
LEARNING_RATE = 1e-9


class Form:
    """One way to run a case. Nothing is compiled or copied to a device before its first use."""

    def __init__(
        self, case: Case, strategy: Strategy, weights: HostWeights, snapshots: np.ndarray, platform: str
    ) -> None:
        self._case = case
        self._loss = partial(loss, case, strategy)
        self._mesh = Mesh(np.array(jax.devices(platform)[: strategy.devices]), ("batch",))
        self._initial_weights = [np.array(x, case.dtype) for x in weights]
        self._host_snapshots = np.array(np.moveaxis(snapshots, 2, -1), case.dtype, order="C")
        self._optimiser = optax.adam(LEARNING_RATE)
        self._compiled_update = jax.jit(self._update, donate_argnums=0)
        self._state: Any = None

    def loss_and_gradient(self) -> tuple[float, np.ndarray]:
        """Of one update. The gradient is flat."""
        value, gradient = self.update()
        return float(value), np.asarray(gradient)

    def update(self) -> tuple[Array, Array]:
        """Loss, gradient and Adam step; returns when they have finished."""
        # On a GPU the default precision is TF32, which the PyTorch side does not use.
        with jax.enable_x64(self._case.dtype == "float64"), jax.default_matmul_precision("highest"):
            if self._state is None:
                flat = ravel_pytree(self._initial_weights)[0]
                self._state = self._replicate((flat, self._optimiser.init(flat)))
            self._state, value, gradient = self._compiled_update(self._state, self._snapshots)
            jax.block_until_ready(self._state[0])
            return value, gradient

    @cached_property
    def _snapshots(self) -> Array:
        return jax.device_put(self._host_snapshots, NamedSharding(self._mesh, PartitionSpec("batch")))

    def _replicate(self, tree: Any) -> Any:
        return jax.device_put(tree, NamedSharding(self._mesh, PartitionSpec()))

    def _value_and_gradient(self, weights: Weights, snapshots: Array) -> tuple[Array, Weights]:
        local = jax.value_and_grad(self._loss)
        # Diffrax's loop does not trace under shard_map, so there the compiler partitions the batch.
        if self._mesh.size == 1 or self._case.method == "tsit5_adaptive":
            return local(weights, snapshots)
        # Devices meet once, after their whole backward pass.
        return jax.shard_map(
            lambda weights, share: lax.pmean(local(weights, share), "batch"),
            mesh=self._mesh,
            in_specs=(PartitionSpec(), PartitionSpec("batch")),
            out_specs=PartitionSpec(),
            check_vma=False,
        )(weights, snapshots)

    def _update(self, state: Any, snapshots: Array) -> tuple[Any, Array, Array]:
        # One flat vector, because dispatch costs time for every buffer.
        flat, moments = state
        value, gradient = self._value_and_gradient(ravel_pytree(self._initial_weights)[1](flat), snapshots)
        flat_gradient = ravel_pytree(gradient)[0]
        change, moments = self._optimiser.update(flat_gradient, moments)
        return (optax.apply_updates(flat, change), moments), value, flat_gradient


def forms(case: Case, weights: HostWeights, snapshots: np.ndarray, platform: str = "cpu") -> dict[str, Form]:
    """Equivalent ways to run `case`, by name. Time them all and report the fastest."""
    candidates = strategies(case, len(jax.devices("cpu"))) if platform == "cpu" else gpu_strategies(case)
    return {strategy.name: Form(case, strategy, weights, snapshots, platform) for strategy in candidates}
