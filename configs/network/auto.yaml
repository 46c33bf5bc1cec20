# It conserves the mean of each field if the training data shows that the missing term does.
defaults: [convolutional, _self_]
hidden: [16, 16]
square: true
difference: auto
