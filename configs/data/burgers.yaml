# Thesis 4.3.
fine:
  _target_: closure.Burgers
  cells: ${same_spacing:4096,1.0,${pde.domain_extent},${pde.cells},4096}  # more on a longer domain
  domain_extent: ${pde.domain_extent}
  viscosity: ${pde.viscosity}
initial_condition: {_target_: closure.RandomWaves, modes: 10, peak: 2.0}
solver: {method: ssprk54, step: 9.765625e-5}
dtype: float32
dt: 0.015625
train: {trajectories: 96, snapshots: 33}
validation: {trajectories: 32, snapshots: 33}
test: {trajectories: 128, snapshots: 33}
