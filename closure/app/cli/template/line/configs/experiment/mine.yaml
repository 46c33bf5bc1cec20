# @package _global_
# closure train --config-dir configs +experiment=mine
defaults:
  - override /pde: shallow_water
  - override /network: flux  # or auto, the built-in one

name: mine
data:
  initial_condition: {_target_: my_equation.waves_on_water, height: 0.4}
  train: {trajectories: 32, snapshots: 65}
  validation: {trajectories: 8, snapshots: 65}
  test: {trajectories: 16, snapshots: 65}
training:
  updates: 1000
