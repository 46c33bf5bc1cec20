# @package _global_
# Our most accurate Lorenz-96 closure.
defaults:
  - _self_
  - override /recipe: l96_best/${protocol}
  - override /pde: lorenz96
  - override /data: lorenz96
  - override /evaluation: lorenz96
  - override /network: gru_wide
  - override /model: recurrent_large
  - override /solver: rk4

name: l96_best
published: {metric: vpt, value: 3.72, source: "Table 6.3, ANODE with 3 latent channels, 10 trajectories"}
