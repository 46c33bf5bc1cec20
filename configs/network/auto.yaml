# It conserves the mean of each field if the training data shows that the missing term does.
defaults: [convolutional, _self_]
hidden: [8, 8]
square: true
difference: auto
