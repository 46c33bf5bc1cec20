# @package _global_
# Thesis Table 6.2.
training:
  optimiser: adam
  schedule: constant
  updates: null
  epochs: 500
  learning_rate: 1.0e-3
  batch_size: 16
  context: 40
  unroll: 40
  snapshots: 600
  patience: 100
  validate_every: 1
  validation_snapshots: 80
  validation_trajectories: 10
