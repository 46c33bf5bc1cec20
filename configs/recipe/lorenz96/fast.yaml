# @package _global_
scaling: {input_shift: 2.5, input_scale: 3.5, last_layer_gain: 0.1}
training:
  updates: 2000
  unroll: 8
  learning_rate: 3.0e-3
  validate_every: 200
  validation_metric: rmse
  validation_steps: 40
