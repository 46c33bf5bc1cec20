_target_: closure.FlowNet
hidden: [16, 16, 16]
width: 3
filters: 6
output_filters: 4
input_scale: ${scaling.input_scale}
last_layer_gain: ${scaling.last_layer_gain}
