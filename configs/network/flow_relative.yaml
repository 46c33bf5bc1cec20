# For qg_eddy. It measures the size of each layer's flow, and so carries over to other regimes.
defaults: [flow, _self_]
hidden: [12, 12]
input_scale: null
