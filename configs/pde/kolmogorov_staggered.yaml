# The same flow in finite volumes, for the velocity.
_target_: closure.StaggeredFlow
cells: [32, 32]
domain_extent: 6.283185307179586
viscosity: 1.0e-3
drag: 0.1
forcing: 1.0
forcing_wavenumber: 4.0
