# @package _global_
scaling: {last_layer_gain: 0.1}
training:
  updates: 3000
  unroll: 24
  ramp: 0.8
  geometric: true
  loss_waves: 12
  loss_terms:
    bias: {_target_: closure.SpectrumBias, weight: 0.25}
  batch_size: 2
  learning_rate: 5.0e-3
  validate_every: 3000  # a forecast's error does not rank climates
  validation_metric: rmse
  validation_steps: 40
