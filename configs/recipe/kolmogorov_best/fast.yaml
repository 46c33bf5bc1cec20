# @package _global_
scaling: {input_scale: 3.6, last_layer_gain: 0.1}
training:
  updates: 6000
  unroll: 12
  ramp: 0.85
  geometric: true
  loss_waves: 6
  mirror: true
  batch_size: 2
  learning_rate: 1.0e-2
  validate_every: 3000
  validation_metric: rmse
  validation_steps: 60
  validation_snapshots: 101
