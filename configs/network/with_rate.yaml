# The talk's plain CNN on u and f(u): 3,261 parameters.
defaults: [convolutional, _self_]
hidden: [20, 20]
width: 7
activation: relu
difference: true
rate_scale: ${scaling.rate_scale}
