# @package _global_
defaults:
  - /recipe/lorenz96/fast
  - _self_

# Each window pays for 39 warm-up steps, so there are fewer and longer ones.
training: {updates: 600, unroll: 16, batch_size: 16, learning_rate: 1.0e-2, validate_every: 100}
