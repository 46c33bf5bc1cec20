_target_: closure.GradientModel
factor: 1.0
