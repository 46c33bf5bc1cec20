# @package _global_
# Thesis chapter 6: a Lorenz-96 closure without memory.
defaults:
  - _self_
  - override /recipe: lorenz96/${protocol}
  - override /pde: lorenz96
  - override /data: lorenz96
  - override /evaluation: lorenz96
  - override /network: lorenz96
  - override /solver: rk4
  - override /model: closure

name: l96_memoryless
solver: {step: 0.04}
published: {metric: vpt, value: 3.20, source: "Table 6.3, memoryless, 10 trajectories"}
