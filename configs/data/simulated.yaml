# The coarse equation itself on a finer grid: any key of pde that fine lacks is taken from there.
fine: {cells: auto}
initial_condition: {_target_: closure.RandomWaves}
solver: {method: auto, step: auto}
dt: auto
train: {trajectories: 32, snapshots: 193}
validation: {trajectories: 8, snapshots: 193}
test: {trajectories: 16, snapshots: 193}
