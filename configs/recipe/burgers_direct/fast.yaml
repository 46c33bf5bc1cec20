# @package _global_
defaults:
  - /recipe/burgers_discrete/fast
  - _self_

scaling: {output_scale: 1.0}
