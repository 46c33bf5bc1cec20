# @package _global_
# Thesis 6.3: a Lorenz-96 closure with model.memory latent channels.
defaults:
  - _self_
  - override /recipe: l96_anode/${protocol}
  - override /pde: lorenz96
  - override /data: lorenz96
  - override /evaluation: lorenz96
  - override /network: lorenz96
  - override /solver: rk4
  - override /model: anode

name: l96_anode
solver: {step: 0.04}
published: {metric: vpt, value: 3.72, source: "Table 6.3, ANODE with 3 latent channels, 10 trajectories"}
