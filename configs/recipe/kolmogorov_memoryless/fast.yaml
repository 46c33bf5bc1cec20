# @package _global_
defaults:
  - /recipe/kolmogorov_best/fast
  - _self_

network: {hidden: [24, 24, 24], filters: 8, output_filters: 6}
training: {unroll: 20}
