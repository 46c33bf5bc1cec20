# @package _global_
scaling: {input_scale: 1.5, output_scale: 0.1, last_layer_gain: 0.1}
solver: {step: 0.25}
training:
  updates: 1500
  batch_size: 16
  ramp: 0.9
  clip: 1.0e-2
  optimiser: full_soap
  validate_every: 250
  validation_metric: vpt
  validation_steps: 192
