# Three levels. Its input and output are those of network=auto.
defaults: [convolutional, _self_]
_target_: closure.UNet
hidden: [8, 8, 16]
width: 3
square: true
difference: auto
