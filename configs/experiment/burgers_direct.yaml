# @package _global_
# Thesis chapter 4, the direct model: the network gives the next snapshot.
defaults:
  - _self_
  - override /recipe: burgers_direct/${protocol}
  - override /pde: burgers
  - override /data: burgers
  - override /evaluation: burgers
  - override /network: large_direct
  - override /model: direct
  - override /solver: tsit5

name: burgers_direct
solver: {adaptive: true}
published: {metric: rmse, value: 0.0807, source: "Table 4.5, direct model, large network"}
