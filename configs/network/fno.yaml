# Three Fourier layers. Its input and output are those of network=auto.
_target_: closure.FNO
hidden: [8, 8, 8]
modes: 32
activation: gelu
square: true
difference: auto
input_shift: ${scaling.input_shift}
input_scale: ${scaling.input_scale}
output_scale: ${scaling.output_scale}
last_layer_gain: ${scaling.last_layer_gain}
