# @package _global_
scaling: {rate_scale: 10.0, last_layer_gain: 0.3}
training:
  unroll: 5
  updates: 3000
  batch_size: 16
  learning_rate: 2.0e-3
  clip: 1.0
  validate_every: 300
  validation_metric: rmse
  stages:
    derivatives: {updates: 3000, batch_size: 64, learning_rate: 1.0e-2, validate_every: 1000, validation_metric: loss}
