"""Which shifts, mirror images and rotations of the training data also solve its equation."""

from collections.abc import Callable
from functools import partial

import torch

from closure.app.build import equations, files, simulations
from closure.app.config.schema import Resolved
from closure.data import block_average
from closure.data.initial_conditions import draw_states
from closure.equations import Equation
from closure.equations.probes import is_symmetric, times_between
from closure.equations.symmetries import Symmetry, find_symmetries
from closure.errors import SetupError
from closure.tensors import State
from closure.units import along_fields, deviation
from closure.walls import WalledGrid

TIMES_PER_SNAPSHOT = 4  # at which a symmetry is tried


def is_uniform(settings: Resolved) -> bool:
    """Whether the equation is the same at every position of the fine grid."""
    if settings.pde.has_walls:
        return False
    with equations.trying(settings, fine=True):
        equation = equations.physics(settings, fine=True)
        holds = _trial(settings, equation)
        return all(holds(partial(torch.roll, shifts=1, dims=axis)) for axis in equation.grid.axes)


def mirror_images(settings: Resolved) -> tuple[Symmetry, ...]:
    """Those that `training.mirror` uses. There must be one."""
    grid, found = equations.state_grid(settings), tuple[Symmetry, ...]()
    if isinstance(grid, WalledGrid) and not grid.walls.is_antisymmetric:
        raise SetupError("-u(-x) does not meet these walls when u(x) does. Set training.mirror=false.")
    if any(settings.data.condition_axes.values()):
        raise SetupError("Conditions that vary in time or space have no known mirror image. Set training.mirror=false.")
    if not settings.pde.subgrid:
        with equations.trying(settings):
            equation = equations.equation(settings)
            found = find_symmetries(equation, _trial(settings, equation))
    if not found:
        image = "-u(-x) does not solve" if grid.ndim == 1 else "No mirror image of u solves"
        raise SetupError(
            f"{image} this equation when u(x) does. Set training.mirror=false, or give its class the right parities."
        )
    return found


def _trial(settings: Resolved, equation: Equation) -> Callable[[Callable[[State], State]], bool]:
    """Tells whether a map takes solutions of `equation` to solutions, over the times and sizes of the training data."""
    data, count = settings.data, settings.data.train.snapshots
    if data.path:
        with files.open_file(settings) as file:
            pairs, (first, last), count = file.pairs(data.dt), file.time_span(data.dt), len(file.times)
        states = pairs.snapshots[:, 0]
    else:
        first, last, fine = 0.0, (data.spin_up + count) * data.dt, equations.equation(settings, fine=True)
        draws = draw_states(simulations.initial_condition(settings), fine, simulations.seed(settings, "train"), 2)
        states = torch.from_numpy(draws).double()
    states = simulations.observation(settings)(states) if states.shape[1] < equation.channels else states
    states = block_average(states[:, : equation.channels], equation.grid.shape)
    # A smooth state could hide a term, such as one in the gradient of a field that starts uniform.
    noise = torch.rand(states.shape, generator=torch.Generator().manual_seed(0), dtype=states.dtype)
    states = states + 0.1 * along_fields(deviation(states), states) * noise
    return partial(is_symmetric, equation, times=times_between(first, last, TIMES_PER_SNAPSHOT * count), states=states)
