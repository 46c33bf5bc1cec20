_target_: closure.Burgers
cells: 64
domain_extent: 1.0
viscosity: 5.0e-4
