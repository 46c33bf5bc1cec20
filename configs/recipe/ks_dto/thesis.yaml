# @package _global_
# Thesis Table 5.5.
training:
  optimiser: adam
  schedule: constant
  updates: null
  epochs: 5000
  learning_rate: 1.0e-3
  batch_size: 32
  keep: last
  validate_every: 100
  validation_metric: vpt
  validation_steps: 240
  validation_trajectories: 10
