# @package _global_
# Thesis Table 5.4.
solver: {adaptive: true}
training:
  optimiser: adam
  schedule: constant
  updates: null
  epochs: 1000
  learning_rate: 1.0e-3
  batch_size: 10
  clip: 1.0e-2
  validate_every: 10
  validation_metric: rmse
  validation_steps: 96
  validation_snapshots: 97
  validation_trajectories: 10
