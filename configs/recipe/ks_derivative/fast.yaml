# @package _global_
scaling: {input_scale: 1.5, output_scale: 0.1, last_layer_gain: 0.1}
solver: {step: 0.25}
training:
  updates: 6000
  optimiser: full_soap
  validate_every: 1000
  validation_metric: vpt
  validation_steps: 192
