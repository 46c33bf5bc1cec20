# For burgers_best.
defaults: [convolutional, _self_]
hidden: [24, 24, 24]
square: true
difference: true
