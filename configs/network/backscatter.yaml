_target_: closure.Backscatter
constant: 0.1
share: 0.9
