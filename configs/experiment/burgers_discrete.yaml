# @package _global_
# Thesis chapter 4, model 6: a forward Euler step of f(u) + a conservative network.
defaults:
  - _self_
  - override /recipe: burgers_discrete/${protocol}
  - override /pde: burgers
  - override /data: burgers
  - override /evaluation: burgers
  - override /network: large
  - override /model: hybrid
  - override /solver: euler

name: burgers_discrete
published: {metric: rmse, value: 0.0053, source: "Table 4.5, model 6, large network"}
