# @package _global_
defaults:
  - _self_
  - optional /recipe/kdv_energy/network: ${network}

pde: {subgrid: energy_fit}
scaling: {rate_scale: 3.0, last_layer_gain: 0.3}
training:
  unroll: 30
  ramp: 0.7
  geometric: true
  loss_waves: 5
  loss_order: 2
  updates: 10000
  batch_size: 16
  learning_rate: 5.0e-3
  clip: 1.0
  validate_every: 2500
  validation_metric: rmse
  stages:
    derivatives: {updates: 2000, batch_size: 64, learning_rate: 1.0e-2, validate_every: 1000, validation_metric: loss}
