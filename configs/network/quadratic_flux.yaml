_target_: closure.QuadraticFlux
width: 8
output_scale: ${scaling.output_scale}
