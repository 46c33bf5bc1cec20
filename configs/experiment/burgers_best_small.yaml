# @package _global_
# Our most accurate Burgers closure with no more parameters than the thesis's 533.
defaults:
  - _self_
  - override /recipe: burgers_best_small/${protocol}
  - override /pde: burgers
  - override /data: burgers
  - override /evaluation: burgers
  - override /network: mirrored_flux
  - override /model: closure
  - override /solver: euler

name: burgers_best_small
published: {metric: rmse, value: 0.0050, source: "Table 4.5, model 8, large network"}
solver: {step: 0.0078125}
