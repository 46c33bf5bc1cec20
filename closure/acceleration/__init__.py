"""Makes `scan` fast. Nothing here knows an equation, a solver or a loss.

The body of a scan is recorded once (`tracing`, `recording`), rewritten as operations on rows of numbers
(`lowering`, `tape`), differentiated and laid out in memory (`emitter`, `assembly`), and then run for all time
steps by precompiled numba kernels (`kernels`, `program`). docs/architecture.md explains the design.
"""

from closure.acceleration.accelerator import Accelerator

__all__ = ["Accelerator"]
