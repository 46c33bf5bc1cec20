# @package _global_
# The thesis's 96 fine runs, filtered at 32 offsets and mirrored: a wide network overfits them as they are.
data: {shifts: 32}
scaling: {input_scale: 1.5, output_scale: 40.0, last_layer_gain: 0.1}
training:
  updates: 40000
  unroll: 8
  ramp: 0.6
  mirror: true
  learning_rate: 5.0e-3
  clip: 1.0e-2
  validate_every: 2000
  validation_metric: rmse
