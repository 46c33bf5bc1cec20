# Dense layers on all values of a state at once.
_target_: closure.MLP
hidden: [64, 64]
activation: silu
input_shift: ${scaling.input_shift}
input_scale: ${scaling.input_scale}
output_scale: ${scaling.output_scale}
last_layer_gain: ${scaling.last_layer_gain}
