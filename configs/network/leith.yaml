_target_: closure.Leith
constant: 0.3
