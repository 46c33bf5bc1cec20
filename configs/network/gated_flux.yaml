# 527 parameters for one field.
_target_: closure.GatedFlux
hidden: [8, 9, 9]
width: 10
mirror: false
input_scale: ${scaling.input_scale}
output_scale: ${scaling.output_scale}
last_layer_gain: ${scaling.last_layer_gain}
