# @package _global_
units: {shift: auto, scale: auto, term: auto, network: true}
model: {conditions: auto}
scaling: {last_layer_gain: 0.1}
evaluation: {steps: 64}
training:
  updates: 4000
  unroll: 8
  ramp: 0.5
  batch_size: 16
  learning_rate: 5.0e-3
  validate_every: 500
  validation_metric: rmse
