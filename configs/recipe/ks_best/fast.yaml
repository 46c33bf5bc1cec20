# @package _global_
dtype: float64
# At the usual step the data's own error would end these forecasts, and the usual length would censor them.
data:
  solver: {step: 0.015625}
  validation: {snapshots: 481}
  test: {snapshots: 529}
evaluation: {steps: 432}
solver: {step: 0.125}
scaling: {output_scale: 0.02}
training:
  optimiser: gauss_newton
  learning_rate: 1.0
  # The equation damps errors in short waves at once, and they would otherwise make up most of the loss.
  loss_waves: 12
  loss_order: 4
  unroll: 64
  updates: 6
  batch_size: 64
  validate_every: 1
  stages:
    derivatives: {objective: derivative, updates: 12, batch_size: 512, schedule: constant, validate_every: 12}
