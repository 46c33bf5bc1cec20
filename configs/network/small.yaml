# Thesis Table 4.2: 57 parameters.
defaults: [convolutional, _self_]
hidden: [2]
width: 9
square: true
difference: true
