# @package _global_
# Thesis Table 4.4 and Figure 4.6.
training:
  optimiser: adam
  schedule: constant
  updates: null
  epochs: 50000
  learning_rate: 1.0e-3
  batch_size: 8
  unroll: 32
  penalty: l2
  penalty_weight: 1.0e-6
  keep: last
  validate_every: 250
  teacher_forcing: 100
