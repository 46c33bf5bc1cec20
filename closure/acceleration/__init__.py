"""Makes `scan` fast, with plain PyTorch's results. Nothing here knows an equation, a solver or a loss.

The first real step of a scan is watched (`watching`, `tracing`, `snapshot`). If it is a pure function, its graph is
reduced to one sample (`samples`), rewritten as operations on rows of numbers (`lowering`, `tape`), differentiated and
laid out in memory (`emitter`, `assembly`), checked (`checking`), and then run for all time steps by precompiled numba
kernels (`kernels`, `program`). docs/architecture.md explains the design.
"""

from closure.acceleration.accelerator import Accelerator
from closure.acceleration.routes import Route

__all__ = ["Accelerator", "Route"]
