# The large network with no difference at its end, as the direct model needs.
defaults: [large, _self_]
difference: false
