# @package _global_
scaling: {input_scale: 1.5, output_scale: 0.1, last_layer_gain: 0.1}
training:
  updates: 5000
  ramp: 0.9
  optimiser: full_soap
  learning_rate: 1.0e-2
  validate_every: 500
  validation_metric: vpt
  validation_steps: 288
