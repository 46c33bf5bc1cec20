# @package _global_
# Sanderse et al. (2022): Korteweg-de Vries with a closure on (u, s) that conserves energy.
defaults:
  - _self_
  - override /recipe: kdv_energy/${protocol}
  - override /pde: kdv
  - override /data: kdv
  - override /evaluation: kdv
  - override /network: energy_conserving
  - override /solver: rk4
  - override /training: two_stage

name: kdv_energy
solver: {step: 0.025}
