# @package _global_
# closure train --config-dir configs +experiment=mine
defaults:
  - override /pde: shallow_water

name: mine
data:
  initial_condition: {_target_: my_equation.waves_on_water, height: 0.4}
  fine: {cells: [64, 64]}  # auto refines it until it has converged, which takes minutes in two dimensions
  train: {trajectories: 16, snapshots: 33}
  validation: {trajectories: 4, snapshots: 33}
  test: {trajectories: 8, snapshots: 33}
network: {width: 3}
training:
  updates: 500
  unroll: 4
  batch_size: 8
  mirror: true
