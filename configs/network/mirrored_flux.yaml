# For an equation with the symmetry u -> -u(-x).
defaults: [gated_flux, _self_]
mirror: true
