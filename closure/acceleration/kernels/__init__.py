"""Numba kernels. They do not depend on any shape, so each dtype compiles once and is cached on disk."""
