# Viscous enough for its grid to resolve the shocks.
defaults: [burgers, _self_]
cells: 256
viscosity: 2.0e-3
