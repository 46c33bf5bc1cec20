# For model=recurrent.
_target_: closure.ConvGRU
hidden: [16]
width: 3
activation: tanh
input_shift: ${scaling.input_shift}
input_scale: ${scaling.input_scale}
last_layer_gain: ${scaling.last_layer_gain}
