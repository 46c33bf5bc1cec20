# @package _global_
# Our most accurate Burgers closure.
defaults:
  - _self_
  - override /recipe: burgers_best/${protocol}
  - override /pde: burgers
  - override /data: burgers
  - override /evaluation: burgers
  - override /network: wide
  - override /model: hybrid
  - override /solver: euler

name: burgers_best
published: {metric: rmse, value: 0.0050, source: "Table 4.5, model 8, large network"}
