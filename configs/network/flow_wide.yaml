# For kolmogorov_memoryless.
defaults: [flow, _self_]
hidden: [24, 24, 24]
filters: 8
output_filters: 6
