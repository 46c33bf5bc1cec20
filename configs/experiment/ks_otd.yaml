# @package _global_
# Thesis 5.5.3: a Kuramoto-Sivashinsky closure trained by the interpolating adjoint on short trajectories.
defaults:
  - _self_
  - override /recipe: ks_otd/${protocol}
  - override /pde: ks_finite_volume
  - override /data: ks
  - override /evaluation: ks
  - override /network: large
  - override /solver: kencarp47
  - override /gradient: interpolating_adjoint

name: ks_otd
training: {unroll: 24, snapshots: 25}
published: {metric: vpt, value: 5.84, source: "Table 5.10, closure on short trajectories, 10 trajectories"}
