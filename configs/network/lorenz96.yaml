# @package _global_
# Thesis Table 6.1: the layers follow from the kind of model and its memory.
defaults:
  - convolutional@network
  - _self_

network:
  hidden: ${oc.select:layers.${model.kind}_${model.memory},${layers.other}}

layers:
  continuous_0: [2, 4, 8, 8, 4, 2]
  discrete_1: [4, 8, 8, 4, 2]
  discrete_3: [16, 12, 8, 4, 2]
  discrete_7: [32, 16, 8, 4, 2]
  discrete_15: [64, 32, 16, 8, 4, 2]
  continuous_1: [4, 8, 8, 4]
  continuous_3: [16, 16, 12, 8]
  continuous_7: [32, 32, 16, 12]
  continuous_15: [64, 64, 32, 24]
  other: [16, 16, 12, 8]
