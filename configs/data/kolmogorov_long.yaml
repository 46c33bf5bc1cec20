# More runs of the same reference, which are long enough for the records' forecasts and their two time units of past.
defaults: [kolmogorov, _self_]
train: {trajectories: 24, snapshots: 481}
validation: {trajectories: 16, snapshots: 261}
test: {trajectories: 64, snapshots: 261}
