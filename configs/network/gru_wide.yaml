# For l96_best.
defaults: [gru, _self_]
hidden: [32]
