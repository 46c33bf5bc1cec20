# Thesis 5.3. The first stored snapshot is the thesis's number 33, at t = 16.
fine:
  _target_: closure.KuramotoSivashinsky
  cells: ${same_spacing:1024,64.0,${pde.domain_extent},${pde.cells},1024}  # more on a longer domain
  domain_extent: ${pde.domain_extent}
  scheme: finite_volume
initial_condition: {_target_: closure.RandomWaves, modes: 10, peak: 2.0}
solver: {method: etdrk4, step: 0.0625}
dt: 0.5
spin_up: 32
train: {trajectories: 80, snapshots: 145}
validation: {trajectories: 32, snapshots: 289}
test: {trajectories: 150, snapshots: 337}
