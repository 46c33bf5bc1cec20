# @package _global_
# Thesis 5.5.4: a Kuramoto-Sivashinsky closure trained by backpropagating through ETDRK4.
defaults:
  - _self_
  - override /recipe: ks_dto/${protocol}
  - override /pde: ks_spectral
  - override /data: ks
  - override /evaluation: ks
  - override /network: large
  - override /solver: etdrk4

name: ks_dto
solver: {step: 0.5}
training: {unroll: 30, snapshots: 121}
published: {metric: vpt, value: 7.10, source: "Table 5.11, 30 unrolled steps, 10 trajectories"}
