# @package _global_
# 3,000 parameters.
network: {terms: 3, hidden: [18, 18, 18], width: 3, stencil_width: 5, activation: silu}
