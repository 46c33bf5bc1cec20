# @package _global_
dtype: auto
units: {shift: auto, scale: auto, term: auto, network: auto}
model: {decay: auto, conditions: auto}
scaling: {input_shift: auto, input_scale: auto, output_scale: auto, rate_scale: auto, last_layer_gain: 0.1}
solver: {step: auto}
training:
  updates: 2000
  unroll: auto
  ramp: 0.5
  batch_size: 16
  optimiser: auto
  validate_every: 100
  validation_metric: rmse
  validation_trajectories: 32
