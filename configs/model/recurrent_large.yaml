# For l96_best.
defaults: [recurrent, _self_]
memory: 2
latent: 24
warmup: 20
