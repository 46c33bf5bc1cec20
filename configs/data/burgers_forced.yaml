# The coarse equation on 512 cells, which resolve its shocks down to a viscosity of 0.01.
fine:
  cells: ${same_spacing:512,6.283185307179586,${pde.domain_extent},${pde.cells},512}  # more on a longer domain
initial_condition: {_target_: closure.RandomWaves, modes: 3, peak: 0.5}
conditions:
  nu: {_target_: closure.Uniform, low: 0.015, high: 0.06, log: true}
  f: {_target_: closure.RandomForcing, size: 0.5, wavenumbers: [1, 3], frequency: 1.0}
solver: {method: etdrk4, step: 0.005}
dt: 0.05
spin_up: 40
shifts: 2
train: {trajectories: 64, snapshots: 129}
validation: {trajectories: 16, snapshots: 65}
test: {trajectories: 32, snapshots: 65}
