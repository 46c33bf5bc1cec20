# @package _global_
units:
  shift: auto
  scale: auto
  term: auto
  network: true
  # With so large a scale the network is nearly linear in the viscosity, and holds outside its training range.
  conditions: {nu: [0.033, 0.3], f: [0.0, 0.5]}
model: {conditions: auto}
scaling: {last_layer_gain: 0.1}
evaluation: {steps: 64}
training:
  updates: 4000
  unroll: 8
  ramp: 0.5
  geometric: true  # so that the smooth flows of a high viscosity count as much as the others
  batch_size: 16
  learning_rate: 5.0e-3
  validate_every: 500
  validation_metric: rmse
