# The test runs are five times as long as the training runs.
fine:
  _target_: closure.KortewegDeVries
  cells: ${same_spacing:600,32.0,${pde.domain_extent},${pde.cells},600}  # more on a longer domain
  domain_extent: ${pde.domain_extent}
initial_condition: {_target_: closure.RandomSeries, mean: 0.0, size: 0.6}
solver: {method: etdrk4, step: 2.5e-3}
dt: 0.05
train: {trajectories: 100, snapshots: 201}
validation: {trajectories: 12, snapshots: 201}
test: {trajectories: 20, snapshots: 1001}
