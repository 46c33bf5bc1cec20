# The corrector with latent channels, which network=flow moves along as packets of short waves.
defaults: [corrector, _self_]
latent: 8
warmup: 7
