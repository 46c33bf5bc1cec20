"""Dirichlet and Neumann ends of a domain with one axis."""

from closure.walls.ends import Walls
from closure.walls.grids import ExtendedGrid, WalledGrid
from closure.walls.linear import WallLinear

__all__ = ["ExtendedGrid", "WallLinear", "WalledGrid", "Walls"]
