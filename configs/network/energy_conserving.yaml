# 5,352 parameters with a subgrid variable.
defaults: [energy_dissipating, _self_]
hidden: [30, 30]
stencil_width: 5
dissipative: false
