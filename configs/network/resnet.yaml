# Two residual blocks. Its input and output are those of network=auto.
defaults: [convolutional, _self_]
_target_: closure.ResNet
hidden: [8, 8]
square: true
difference: auto
