_target_: closure.ConvNet
hidden: [16, 16, 16]
width: 5
activation: tanh
square: false
difference: false
input_shift: 0.0
input_scale: 1.0
output_scale: 1.0
last_layer_gain: 1.0
