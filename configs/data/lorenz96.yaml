# Thesis 6.5. The first stored snapshot is at t = 1.6.
fine:
  _target_: closure.TwoScaleLorenz96
  cells: ${pde.cells}
  domain_extent: ${pde.domain_extent}
  forcing: ${pde.forcing}
  fast_per_cell: 20
  time_scale: 0.5
  coupling_to_slow: -1.0
  coupling_to_fast: 1.0
initial_condition: {_target_: closure.WhiteNoise}
solver: {method: vern7, step: 0.01}
dt: 0.04
spin_up: 40
train: {trajectories: 80, snapshots: 601}
validation: {trajectories: 20, snapshots: 601}
test: {trajectories: 100, snapshots: 601}
