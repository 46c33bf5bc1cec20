# @package _global_
# A flux of order 1 over a cell of 1/64 needs outputs of this size.
scaling: {input_scale: 1.5, output_scale: 40.0, last_layer_gain: 0.1}
training:
  updates: 8000
  unroll: 32
  ramp: 0.6
  batch_size: 8
  optimiser: full_soap
  learning_rate: 1.0e-2
  clip: 1.0e-2
  # The optimiser is good enough to overfit 96 trajectories.
  penalty: l2
  penalty_weight: 3.0e-5
  validate_every: 500
  validation_metric: rmse
