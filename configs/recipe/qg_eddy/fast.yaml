# @package _global_
scaling: {last_layer_gain: 0.1}
training:
  updates: 1500
  unroll: 16
  ramp: 0.8
  geometric: true
  loss_waves: 12
  batch_size: 2
  learning_rate: 1.0e-2
  validate_every: 1500
  validation_metric: rmse
  validation_steps: 40
