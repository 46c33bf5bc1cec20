"""Reference trajectories: their container, their generation and their cache."""

from closure.data.cache import cached, read_trajectories, write_trajectories
from closure.data.filters import block_average
from closure.data.generation import Simulation
from closure.data.initial_conditions import RandomInflow, RandomSeries, RandomWaves, WhiteNoise
from closure.data.trajectories import Trajectories

__all__ = [
    "RandomInflow",
    "RandomSeries",
    "RandomWaves",
    "Simulation",
    "Trajectories",
    "WhiteNoise",
    "block_average",
    "cached",
    "read_trajectories",
    "write_trajectories",
]
