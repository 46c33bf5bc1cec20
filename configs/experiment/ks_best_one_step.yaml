# @package _global_
# Our most accurate Kuramoto-Sivashinsky closure with one solver step per snapshot.
defaults:
  - _self_
  - override /recipe: ks_best_one_step/${protocol}
  - override /pde: ks_damped
  - override /data: ks
  - override /evaluation: ks
  - override /network: larger
  - override /model: closure
  - override /solver: krogstad

name: ks_best_one_step
published: {metric: vpt, value: 7.10, source: "Table 5.11, 30 unrolled steps, 10 trajectories"}
