"""The benchmark cases in JAX, each in the few forms that were fastest on a CPU.

Import this package before JAX starts its backend: it asks for one host device per core.
"""

import os

_DEVICE_FLAG = "--xla_force_host_platform_device_count"
if _DEVICE_FLAG not in os.environ.get("XLA_FLAGS", ""):
    # XLA does not spread operations this small over threads; a share of the batch per device uses every core.
    _cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {_DEVICE_FLAG}={_cores}".strip()

from .flow import simulations  # noqa: E402
from .update import Form, forms  # noqa: E402

__all__ = ["Form", "forms", "simulations"]
