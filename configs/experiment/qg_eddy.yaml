# @package _global_
# The two-layer ocean benchmark on 64 x 64 cells, which is judged on its climate.
defaults:
  - _self_
  - override /recipe: qg_eddy/${protocol}
  - override /pde: two_layer
  - override /data: two_layer
  - override /evaluation: two_layer
  - override /model: corrector
  - override /network: flow_relative
  - override /solver: etdrk4

name: qg_eddy
solver: {step: 45000.0}
units: {shift: auto, scale: auto, term: auto}
pde: {filter_rate: 5.0e-6}  # the closure does most of the filter's work, and keeps the short waves
