# @package _global_
# Kolmogorov flow on a staggered grid, with the closure of van Gastelen, Edeling and Sanderse that cannot add energy.
defaults:
  - _self_
  - override /recipe: kolmogorov_energy/${protocol}
  - override /pde: kolmogorov_staggered
  - override /data: kolmogorov_faces
  - override /evaluation: kolmogorov
  - override /network: skew_symmetric
  - override /solver: rk4

name: kolmogorov_energy
solver: {step: 0.05}
evaluation: {steps: 60}
