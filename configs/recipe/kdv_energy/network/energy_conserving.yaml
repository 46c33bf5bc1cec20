# @package _global_
# 2,640 parameters.
network: {terms: 8, hidden: [24], activation: silu}
