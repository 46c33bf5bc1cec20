# @package _global_
scaling: {input_scale: auto, output_scale: auto, rate_scale: auto, last_layer_gain: 1.0}
training:
  updates: 800
  unroll: 4
  ramp: 0.8
  geometric: true
  mirror: true
  batch_size: 4
  learning_rate: 1.0e-2
  validate_every: 200
  validation_metric: rmse
  validation_steps: 40
  validation_snapshots: 41
