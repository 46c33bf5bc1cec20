# @package _global_
scaling: {input_scale: 1.5, last_layer_gain: 0.1}
solver: {step: 0.25}
training:
  updates: 4000
  optimiser: full_soap
  validate_every: 1000
  validation_metric: vpt
  validation_steps: 128
