# @package _global_
# Our most accurate closure of Kolmogorov flow, which reads the recent past.
defaults:
  - _self_
  - override /recipe: kolmogorov_best/${protocol}
  - override /pde: kolmogorov
  - override /data: kolmogorov_long
  - override /evaluation: kolmogorov_long
  - override /model: waves
  - override /network: flow
  - override /solver: etdrk4

name: kolmogorov_best
solver: {step: 0.0125}
