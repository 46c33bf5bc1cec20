# @package _global_
defaults:
  - /recipe/kolmogorov_best/fast
  - _self_

pde: {dealiasing: three_halves}
training: {updates: 8000, unroll: 10, batch_size: 4, validate_every: 4000}
