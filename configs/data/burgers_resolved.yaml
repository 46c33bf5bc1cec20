# The equation on its own grid, so that nothing is filtered.
fine:
  _target_: closure.Burgers
  cells: ${pde.cells}
  domain_extent: ${pde.domain_extent}
  viscosity: ${pde.viscosity}
initial_condition: {_target_: closure.RandomWaves, modes: 5, peak: 1.0}
solver: {method: rk4, step: 1.25e-3}
dtype: float32
dt: 0.02
train: {trajectories: 512, snapshots: 36}
validation: {trajectories: 64, snapshots: 36}
test: {trajectories: 128, snapshots: 36}
