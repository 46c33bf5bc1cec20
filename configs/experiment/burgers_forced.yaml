# @package _global_
# Randomly forced Burgers turbulence, with a viscosity for each trajectory.
defaults:
  - _self_
  - override /recipe: burgers_forced/${protocol}
  - override /pde: burgers_forced
  - override /data: burgers_forced
  - override /evaluation: auto
  - override /network: wide
  - override /solver: etdrk2

name: burgers_forced
