# For a classical closure: each update tries other constants, and the validation score alone judges them.
objective: trajectory
optimiser: nelder_mead
updates: 12
unroll: 1
ramp: false
batch_size: 1
mirror: false
validation_metric: rmse
