# @package _global_
# Sanderse et al. (2022): Burgers with inflow and forcing, and a closure on (u, s) that adds no energy.
defaults:
  - _self_
  - override /recipe: burgers_energy/${protocol}
  - override /pde: burgers_inflow
  - override /data: burgers_inflow
  - override /evaluation: burgers_inflow
  - override /network: energy_dissipating
  - override /solver: rk4
  - override /training: two_stage

name: burgers_energy
pde: {subgrid: singular_vector}
solver: {step: 0.02}
