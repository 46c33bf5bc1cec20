# @package _global_
# Thesis 6.2: a Lorenz-96 closure that reads model.memory past snapshots.
defaults:
  - _self_
  - override /recipe: lorenz96/${protocol}
  - override /pde: lorenz96
  - override /data: lorenz96
  - override /evaluation: lorenz96
  - override /network: lorenz96
  - override /solver: rk4
  - override /model: delay

name: l96_delay
solver: {step: 0.04}
published: {metric: vpt, value: 3.27, source: "Table 6.3, delay model with 3 past states, 10 trajectories"}
