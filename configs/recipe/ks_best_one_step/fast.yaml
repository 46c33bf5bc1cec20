# @package _global_
# The data of ks_best.
data:
  solver: {step: 0.015625}
  validation: {snapshots: 481}
  test: {snapshots: 529}
evaluation: {steps: 432}
scaling: {input_scale: 1.5, output_scale: 0.1, last_layer_gain: 0.1}
training:
  updates: 70000
  unroll: 24
  ramp: 0.9
  batch_size: 16
  mirror: true
  optimiser: full_soap
  learning_rate: 5.0e-3
  validate_every: 5000
  validation_metric: vpt
  validation_steps: 288
