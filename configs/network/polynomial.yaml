_target_: closure.Polynomial
degree: 4
autoregressive: false
input_shift: ${scaling.input_shift}
input_scale: ${scaling.input_scale}
