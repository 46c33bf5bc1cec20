fine:
  _target_: closure.SkewSymmetricBurgers
  cells: ${same_spacing:1000,6.283185307179586,${pde.domain_extent},${pde.cells},1000}  # more on a longer domain
  domain_extent: ${pde.domain_extent}
  viscosity: ${pde.viscosity}
  boundary: ${pde.boundary}
initial_condition: {_target_: closure.RandomInflow, mean: 2.0, size: 1.0, forcing: 0.5}
solver: {method: rk4, step: 2.0e-3}
dt: 0.04
train: {trajectories: 100, snapshots: 251}
validation: {trajectories: 12, snapshots: 251}
test: {trajectories: 20, snapshots: 251}
