# @package _global_
defaults:
  - /recipe/burgers_discrete/fast
  - _self_

network: {output_scale: 1.0}
