"""The coarse equation or, with `fine`, that of the fine simulation, and their solvers."""

from contextlib import AbstractContextManager

from closure import resources
from closure.app.build import reduction
from closure.app.build.targets import call, instantiate, section, target
from closure.app.config.schema import WALL_KEYS, Resolved
from closure.conditions import placeholders
from closure.equations import ODE, Equation, Galerkin, InflowOutflow, NoEquation, Walled, WithSubgrid
from closure.errors import SetupError
from closure.grid import NO_SPACE, Grid
from closure.modules import seeded
from closure.solvers import Solver
from closure.solvers.by_name import solver_by_name
from closure.walls import WalledGrid

MOST_STEPS = 200_000  # from one snapshot to the next


def grid(settings: Resolved, fine: bool = False) -> Grid:
    name, spec = ("data.fine", settings.data.fine) if fine else ("pde", settings.pde)
    box = spec.plain(include={"cells", "domain_extent", "origin"})
    # A file's fine grid has the coarse equation's walls.
    ends = spec if spec.target else settings.pde
    if ends.has_walls:
        return call(name, WalledGrid, box | ends.plain(include=WALL_KEYS))
    return call(name, Grid, box)


def state_grid(settings: Resolved) -> Grid:
    """That of the model's state, which for a reduced model is not that of the data."""
    return grid(settings) if settings.has_space else NO_SPACE


def trying(settings: Resolved, fine: bool = False) -> AbstractContextManager[None]:
    """Inside, the equation or the model can be called with no data."""
    return placeholders(settings.data.condition_axes, (grid(settings, fine) if fine else state_grid(settings)).shape)


def physics(settings: Resolved, fine: bool = False) -> Equation:
    """The class that the section names, between any walls, with no inflow and no subgrid variable."""
    name, spec = ("data.fine", settings.data.fine) if fine else ("pde", settings.pde)
    # A file's fine grid has the coarse equation.
    named = spec if spec.target else settings.pde

    def equation_on(cells: Grid) -> Equation:
        with seeded(0):  # the fine and the coarse equation then draw the same forcing, each time that they are built
            made = instantiate(settings, named, name, grid=cells)
        if not isinstance(made, Equation):
            raise SetupError(f"{name}._target_ must name a subclass of closure.Equation, not {named.target}.")
        if cells.ndim and not made.grid.ndim:
            raise SetupError(f"{named.target} has no axis of space, but the data has. Use pde=ode, or mend data.axes.")
        return made

    domain = grid(settings, fine)
    if domain.ndim > 1:
        resources.keep_freed_memory()
    if not named.is_own and target(settings, named, name) not in (NoEquation, ODE):
        domain.require_space(str(named.target), "Give a closure.ODE with pde=ode, or use pde=none.")
    result = Walled(equation_on, domain) if isinstance(domain, WalledGrid) else equation_on(domain)
    if spec.boundary == "inflow" and result.channels > 1:
        raise SetupError(f"Inflow needs an equation of one field. Use {name}.boundary=periodic.")
    return result


def known(settings: Resolved) -> Equation:
    """What the model knows of its fields: the physics, or their projection on the basis of a reduced model."""
    full = physics(settings)
    return Galerkin(full, reduction.basis(settings, full)) if settings.reduction.modes else full


def interior(settings: Resolved) -> Equation:
    return WithSubgrid(physics(settings)) if settings.pde.subgrid else known(settings)


def equation(settings: Resolved, fine: bool = False) -> Equation:
    inner, spec = (physics(settings, fine), settings.data.fine) if fine else (interior(settings), settings.pde)
    return InflowOutflow(inner) if spec.boundary == "inflow" else inner


def solver(settings: Resolved, fine: bool = False) -> Solver:
    name, spec = ("data.solver", settings.data.solver) if fine else ("solver", settings.solver)
    if spec.step and (steps := (settings.data.dt if fine else settings.interval) / spec.step) > MOST_STEPS:
        raise SetupError(
            f"{name}.step={spec.step:g} takes {steps:,.0f} steps for one snapshot. Lengthen it, or use auto."
        )
    with section(name, spec.plain()):
        return solver_by_name(**spec.plain())
