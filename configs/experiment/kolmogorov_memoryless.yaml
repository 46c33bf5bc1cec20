# @package _global_
# Our most accurate closure of Kolmogorov flow that reads the present state alone.
defaults:
  - _self_
  - override /recipe: kolmogorov_memoryless/${protocol}
  - override /pde: kolmogorov
  - override /data: kolmogorov_long
  - override /evaluation: kolmogorov_long
  - override /model: corrector
  - override /network: flow_wide
  - override /solver: etdrk4

name: kolmogorov_memoryless
solver: {step: 0.0125}
