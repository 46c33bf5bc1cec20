# @package _global_
# A POD-Galerkin reduced model of Burgers' equation, with a closure on its coefficients.
defaults:
  - _self_
  - override /recipe: burgers_rom/${protocol}
  - override /pde: burgers_resolved
  - override /data: burgers_resolved
  - override /evaluation: burgers_rom
  - override /network: mlp
  - override /model: closure
  - override /solver: rk4

name: burgers_rom
reduction: {modes: 8}
