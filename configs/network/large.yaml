# Thesis Table 4.3: 533 parameters.
defaults: [convolutional, _self_]
hidden: [4, 6, 6, 4, 2]
square: true
difference: true
