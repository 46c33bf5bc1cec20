# @package _global_
defaults:
  - _self_
  - optional /recipe/burgers_energy/network: ${network}

scaling: {rate_scale: 10.0, last_layer_gain: 0.3}
training:
  unroll: 20
  ramp: 0.7
  geometric: true
  updates: 4000
  batch_size: 16
  learning_rate: 5.0e-3
  clip: 1.0
  validate_every: 1000
  validation_metric: rmse
  stages:
    derivatives: {updates: 2000, batch_size: 64, learning_rate: 1.0e-2, validate_every: 1000, validation_metric: loss}
