_target_: closure.ConvNet
hidden: [16, 16, 16]
width: 5
activation: tanh
square: false
difference: false
input_shift: ${scaling.input_shift}
input_scale: ${scaling.input_scale}
output_scale: ${scaling.output_scale}
last_layer_gain: ${scaling.last_layer_gain}
