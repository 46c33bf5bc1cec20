"""The workloads that both implementations run. One case is one training update."""

import math
from dataclasses import dataclass, replace
from typing import Literal

EquationName = Literal["ks_spectral", "ks_finite_volume", "burgers", "lorenz96", "navier_stokes"]
MethodName = Literal[
    "etdrk4", "derivative", "adjoint", "euler", "tsit5", "tsit5_adaptive", "delay", "anode", "corrector"
]
NetworkName = Literal["convolutional", "fno", "unet", "resnet"]

BURGERS_VISCOSITY = 5e-4
LORENZ96_FORCING = 10.0
ANODE_DECAY = 3.0
ADJOINT_STEPS_PER_SNAPSHOT = 2
FLOW = {"viscosity": 1e-3, "drag": 0.1, "forcing": 1.0}
FLOW_STEPS_PER_SNAPSHOT = 3
FNO_MODES = 16
RELATIVE_TOLERANCE = 1e-3
ABSOLUTE_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Case:
    """A model and a batch shape: `warmup` snapshots are read and the next `steps` are predicted."""

    name: str
    equation: EquationName
    method: MethodName
    cells: int
    batch: int
    steps: int
    channels: tuple[int, ...]
    width: int = 5
    activation: Literal["tanh", "relu", "gelu", "silu"] = "tanh"
    dtype: Literal["float32", "float64"] = "float32"
    memory: int = 0
    warmup: int = 1
    network: NetworkName = "convolutional"
    # Each sample has a steady forcing of its own, which the network reads too. It is the first snapshot.
    has_conditions: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.cells,) * (2 if self.equation == "navier_stokes" else 1)

    @property
    def dt(self) -> float:
        """Time between snapshots."""
        return {"burgers": 1 / 64, "lorenz96": 0.04, "navier_stokes": 3.2 / self.cells}.get(self.equation, 0.5)

    @property
    def domain_extent(self) -> float:
        """Grows with the cell count, so that `dt` is equally stable at every size."""
        if self.equation == "navier_stokes":
            return 2 * math.pi
        return self.cells * {"burgers": 1 / 64, "lorenz96": 1.0}.get(self.equation, 0.5)


def _delay(memory: int, channels: tuple[int, ...]) -> Case:
    name = f"l96_delay_{memory}"
    return Case(name, "lorenz96", "delay", 18, 16, 40, channels, memory=memory, warmup=memory + 1)


def _anode(memory: int, channels: tuple[int, ...]) -> Case:
    return Case(f"l96_anode_{memory}", "lorenz96", "anode", 18, 16, 40, channels, memory=memory, warmup=40)


_LARGE_NETWORK = (2, 4, 6, 6, 4, 2, 1)
_KS = Case("ks_unroll_30", "ks_spectral", "etdrk4", cells=128, batch=32, steps=30, channels=_LARGE_NETWORK)
_BURGERS = Case("burgers_large_tsit5", "burgers", "tsit5", cells=64, batch=8, steps=32, channels=_LARGE_NETWORK)
_SMALL_BURGERS = replace(_BURGERS, name="burgers_small_tsit5", channels=(2, 2, 1), width=9)

THESIS_CASES: tuple[Case, ...] = (
    *(replace(_KS, name=f"ks_unroll_{steps}", steps=steps) for steps in (1, 8, 30, 120)),
    replace(_KS, name="ks_derivative", equation="ks_finite_volume", method="derivative", batch=64, steps=1),
    replace(_KS, name="ks_adjoint", equation="ks_finite_volume", method="adjoint", batch=10, steps=24),
    replace(_SMALL_BURGERS, name="burgers_small_euler", method="euler"),
    _SMALL_BURGERS,
    replace(_BURGERS, name="burgers_large_euler", method="euler"),
    _BURGERS,
    replace(_BURGERS, name="burgers_large_tsit5_adaptive", method="tsit5_adaptive"),
    _delay(1, (2, 4, 8, 8, 4, 2, 1)),
    _delay(15, (16, 64, 32, 16, 8, 4, 2, 1)),
    _anode(1, (2, 4, 8, 8, 4, 2)),
    _anode(15, (16, 64, 64, 32, 24, 16)),
)

# Shapes the thesis never uses, to show whether speed carries over to a user's own problem.
UNTUNED_CASES: tuple[Case, ...] = (
    replace(_KS, name="ks_cells_96", cells=96),
    replace(_KS, name="ks_cells_250", cells=250),
    replace(_KS, name="ks_cells_2048", cells=2048, batch=8),
    replace(_KS, name="ks_batch_1", batch=1),
    replace(_KS, name="ks_batch_256", batch=256),
    replace(_KS, name="ks_channels_16", channels=(2, 16, 16, 16, 1)),
    replace(_KS, name="ks_channels_32_relu", channels=(2, 32, 32, 1), width=3, activation="relu"),
    replace(_KS, name="ks_channels_128", channels=(2, 128, 128, 1), batch=8, steps=4),
    replace(_KS, name="ks_width_7_gelu", width=7, activation="gelu"),
    replace(_KS, name="ks_float64", dtype="float64"),
    replace(_BURGERS, name="burgers_batch_1", batch=1),
    replace(_BURGERS, name="burgers_cells_250", cells=250),
)


def _flow(cells: int, width: int) -> Case:
    """Kolmogorov flow, corrected once a snapshot."""
    channels = (1, width, width, width, 1)
    return Case(f"flow_{cells}_channels_{width}", "navier_stokes", "corrector", cells, 4, 6, channels, width=3)


FLOW_CASES = tuple(_flow(cells, width) for cells in (32, 64, 128) for width in (8, 16, 32))
_HIDDEN: dict[NetworkName, tuple[int, ...]] = {"fno": (8, 8, 8), "unet": (8, 8, 16), "resnet": (8, 8)}
NETWORK_CASES = tuple(
    replace(base, name=f"{name}_{network}", network=network, channels=(base.channels[0], *hidden, 1), activation="gelu")
    for name, base in (("ks", replace(_KS, steps=8)), ("flow", _flow(64, 8)))
    for network, hidden in _HIDDEN.items()
)
UNTUNED_FLOW_CASES = (
    replace(_flow(96, 12), activation="relu"),
    replace(_flow(50, 10), name="flow_50_width_5", width=5),
    replace(_flow(64, 16), name="flow_batch_1", batch=1),
    replace(_flow(32, 16), name="flow_batch_32", batch=32, steps=2),
    replace(_flow(256, 16), steps=2),
    replace(_flow(64, 16), name="flow_conditions", channels=(2, 16, 16, 16, 1), has_conditions=True),
    replace(NETWORK_CASES[3], name="flow_fno_32", channels=(1, 32, 32, 32, 32, 1), steps=2),
)
GROUPS = {
    "thesis": THESIS_CASES,
    "untuned": UNTUNED_CASES,
    "flow": FLOW_CASES,
    "networks": NETWORK_CASES,
    "untuned_flow": UNTUNED_FLOW_CASES,
}
