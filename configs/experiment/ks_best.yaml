# @package _global_
# Our most accurate Kuramoto-Sivashinsky closure with four solver steps per snapshot.
defaults:
  - _self_
  - override /recipe: ks_best/${protocol}
  - override /pde: ks_damped
  - override /data: ks
  - override /evaluation: ks
  - override /network: quadratic_flux
  - override /model: closure
  - override /solver: kencarp47
  - override /training: two_stage

name: ks_best
published: {metric: vpt, value: 7.10, source: "Table 5.11, 30 unrolled steps, 10 trajectories"}
