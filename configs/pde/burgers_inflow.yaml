_target_: closure.SkewSymmetricBurgers
cells: 40
domain_extent: 6.283185307179586
viscosity: 0.01
boundary: inflow
subgrid: null
