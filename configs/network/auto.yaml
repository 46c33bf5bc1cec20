# It conserves the mean of each field if the training data shows that the missing term does.
defaults: [convolutional, _self_]
_target_: closure.ConvNet  # where the state has no axis of space, network=mlp takes its place
hidden: [8, 8]
square: true
difference: auto
