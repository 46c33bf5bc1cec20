_target_: closure.ExponentialFilter
step: 0.025
strength: 23.6
cutoff: 0.65
