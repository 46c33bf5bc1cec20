"""What a trajectory is given and a model does not predict: a viscosity, a profile, a forcing, a wall's value.

`Conditions` holds them for whole trajectories. While a model takes a step, those of that interval are present, and
`value` reads them. Solvers and gradient methods therefore need not know of them.
"""

from closure.conditions.arrays import from_arrays
from closure.conditions.present import (
    At,
    Axes,
    as_channels,
    ignored,
    is_series,
    of_interval,
    on_grid,
    placeholders,
    scalar,
    start_time,
    value,
    with_fields,
)
from closure.conditions.trajectories import NONE, Conditions

__all__ = [
    "NONE",
    "At",
    "Axes",
    "Conditions",
    "as_channels",
    "from_arrays",
    "ignored",
    "is_series",
    "of_interval",
    "on_grid",
    "placeholders",
    "scalar",
    "start_time",
    "value",
    "with_fields",
]
