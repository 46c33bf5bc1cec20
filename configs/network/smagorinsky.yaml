_target_: closure.Smagorinsky
constant: 0.3
