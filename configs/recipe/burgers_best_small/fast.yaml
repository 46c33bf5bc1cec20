# @package _global_
data: {shifts: 32}
scaling: {output_scale: 40.0, last_layer_gain: 0.1}
training:
  updates: 24000
  unroll: 8
  ramp: 0.6
  optimiser: full_soap
  learning_rate: 1.0e-2
  clip: 1.0e-2
  validate_every: 2000
  validation_metric: rmse
