# The pseudospectral reference, after 19 time units on 128 x 128 cells and one on 256 x 256.
fine:
  _target_: closure.NavierStokes
  cells: ${same_spacing:[256,256],6.283185307179586,${pde.domain_extent},${pde.cells},256}  # more on a longer domain
  domain_extent: ${pde.domain_extent}
  viscosity: ${pde.viscosity}
  drag: ${pde.drag}
  forcing: ${pde.forcing}
  forcing_wavenumber: ${pde.forcing_wavenumber}
initial_condition: {_target_: closure.RandomFlow, wavenumber: 4.0, speed: 2.0}
solver: {method: etdrk4, step: 0.004166666666666667}
dtype: float32
dt: 0.05
early_spin_up: 380
spin_up: 20
filter: spectral_centred
train: {trajectories: 4, snapshots: 481}
validation: {trajectories: 8, snapshots: 131}
test: {trajectories: 32, snapshots: 141}
