_target_: closure.DynamicSmagorinsky
factor: 1.0
