"""Speed benchmarks: the workloads, and a JAX implementation of each to compare against."""
