# @package _global_
scaling: {input_scale: auto, output_scale: auto, last_layer_gain: 0.1}
training:
  updates: 1200
  unroll: 4
  ramp: 0.8
  geometric: true
  loss_waves: 6
  mirror: true
  batch_size: 4
  learning_rate: 1.0e-2
  validate_every: 400
  validation_metric: rmse
  validation_steps: 40
  validation_snapshots: 41
