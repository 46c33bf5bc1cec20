# own brings simulated data, and a solver, step and scaling that are chosen for the equation.
defaults: [own, _self_]
_target_: my_equation.ShallowWater
cells: [16, 16]  # of the coarse grid
domain_extent: 4.0
gravity: 1.0
viscosity: 0.02
