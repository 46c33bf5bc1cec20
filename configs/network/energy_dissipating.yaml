# 2,780 parameters with a subgrid variable.
_target_: closure.EnergyConservingClosure
hidden: [20, 20]
width: 5
stencil_width: 3
terms: 1
dissipative: true
activation: relu
input_scale: ${scaling.input_scale}
rate_scale: ${scaling.rate_scale}
last_layer_gain: ${scaling.last_layer_gain}
