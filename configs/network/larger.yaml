# For ks_best_one_step.
defaults: [large, _self_]
hidden: [8, 8, 8, 4]
