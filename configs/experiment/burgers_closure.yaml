# @package _global_
# Thesis chapter 4, model 8: du/dt = f(u) + a conservative network.
defaults:
  - _self_
  - override /recipe: burgers_continuous/${protocol}
  - override /pde: burgers
  - override /data: burgers
  - override /evaluation: burgers
  - override /network: large
  - override /model: closure
  - override /solver: tsit5

name: burgers_closure
published: {metric: rmse, value: 0.0050, source: "Table 4.5, model 8, large network"}
