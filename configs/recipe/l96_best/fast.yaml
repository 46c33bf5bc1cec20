# @package _global_
# The gains here are a few standard errors of the usual test set, so this one goes on to four times its size.
data: {validation: {trajectories: 100}, test: {trajectories: 400}}
scaling: {input_shift: 2.5, input_scale: 3.5, last_layer_gain: 0.1}
training:
  updates: 16000
  unroll: 40
  geometric: true
  learning_rate: 3.0e-3
  validate_every: 2000
  validation_trajectories: 40
