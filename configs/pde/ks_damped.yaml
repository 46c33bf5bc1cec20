# The spectral form, with its shortest wave damped.
defaults: [ks_spectral, _self_]
scheme: spectral_damped
