# @package _global_
scaling: {input_scale: auto, output_scale: auto, last_layer_gain: 0.1}
training:
  updates: 1500
  unroll: 8
  ramp: 0.8
  geometric: true
  loss_waves: 6
  mirror: true
  batch_size: 2
  learning_rate: 5.0e-3
  validate_every: 500
  validation_metric: rmse
  validation_steps: 40
  validation_snapshots: 41
