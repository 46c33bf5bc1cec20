# @package _global_
network: {output_scale: 20.0, last_layer_gain: 0.1}
solver: {step: 0.0078125}
training:
  updates: 6000
  unroll: 8
  batch_size: 16
  optimiser: full_soap
  validate_every: 250
  validation_metric: rmse
