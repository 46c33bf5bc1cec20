# Snapshots are 25 hours apart, and follow three years on 128 x 128 cells and two on 256 x 256.
fine:
  _target_: closure.TwoLayerFlow
  cells: ${same_spacing:[256,256],1.0e+6,${pde.domain_extent},${pde.cells},256}  # more on a longer domain
  domain_extent: ${pde.domain_extent}
  beta: ${pde.beta}
  drag: ${pde.drag}
  depth_ratio: ${pde.depth_ratio}
  deformation_radius: ${pde.deformation_radius}
  shear: ${pde.shear}
  filter_rate: 6.5556e-3
initial_condition: {_target_: closure.WhiteNoise, deviation: 2.0e-6}
solver: {method: etdrk4, step: 11250.0}
dtype: float32
dt: 90000.0
early_spin_up: 1036
spin_up: 692
filter: spectral_centred
train: {trajectories: 2, snapshots: 1441}
validation: {trajectories: 2, snapshots: 161}
test: {trajectories: 2, snapshots: 481}
