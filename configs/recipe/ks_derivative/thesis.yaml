# @package _global_
# Thesis Table 5.1.
solver: {adaptive: true}
training:
  optimiser: adam
  schedule: constant
  updates: null
  epochs: 1000
  learning_rate: 1.0e-3
  penalty: l2
  penalty_weight: 1.0e-4
  keep: last
  validate_every: 20
  validation_metric: rmse
  validation_steps: 96
  validation_snapshots: 97
  validation_trajectories: 10
