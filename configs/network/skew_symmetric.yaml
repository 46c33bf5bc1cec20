# The energy-dissipating closure, at a size for two dimensions.
defaults: [energy_dissipating, _self_]
hidden: [16, 16]
width: 3
activation: silu
