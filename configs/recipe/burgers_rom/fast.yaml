# @package _global_
units: {shift: auto, scale: auto, term: auto, network: auto}
model: {decay: auto, warmup: 4}
scaling: {input_shift: auto, input_scale: auto, output_scale: auto, last_layer_gain: 0.1}
training:
  updates: 3000
  unroll: 16
  ramp: 0.5
  learning_rate: 5.0e-3
  validate_every: 250
  validation_metric: rmse
