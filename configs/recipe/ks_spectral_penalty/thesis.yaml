# @package _global_
# Thesis Table 5.3.
solver: {adaptive: true}
training:
  optimiser: adam
  schedule: constant
  updates: null
  epochs: 4000
  learning_rate: 5.0e-4
  labels: finite_difference
  keep: last
  validate_every: 100
  validation_trajectories: 10
