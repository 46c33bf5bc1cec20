# @package _global_
# Thesis 5.5.1: a Kuramoto-Sivashinsky closure fitted to time derivatives.
defaults:
  - _self_
  - override /recipe: ks_derivative/${protocol}
  - override /pde: ks_finite_volume
  - override /data: ks
  - override /evaluation: ks
  - override /network: large
  - override /solver: kencarp47
  - override /training: derivative

name: ks_derivative
training: {snapshots: 65, batch_size: 64}
published: {metric: vpt, value: 5.26, source: "Table 5.10, closure by derivative fitting, 10 trajectories"}
