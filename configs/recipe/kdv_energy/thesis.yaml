# @package _global_
# The talk gives no recipe. This is our reading of van Gastelen, Edeling and Sanderse (2024).
pde: {subgrid: singular_vector}
solver: {step: 5.0e-3}
training:
  optimiser: adam
  schedule: constant
  learning_rate: 1.0e-3
  batch_size: 20
  updates: null
  epochs: 20
  unroll: 2
  validate_every: 5
  stages:
    derivatives: {epochs: 100}
