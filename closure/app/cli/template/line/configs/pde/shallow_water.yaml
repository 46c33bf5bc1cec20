# own brings simulated data, and a solver, step and scaling that are chosen for the equation.
defaults: [own, _self_]
_target_: my_equation.ShallowWater
cells: 32  # of the coarse grid; data.fine.cells is 8 times as many unless you set it
domain_extent: 8.0
gravity: 1.0
viscosity: 0.01
