# The jobs of a sweep side by side on this machine. Each gets an equal share of the cores.
defaults: [joblib, _self_]
n_jobs: -1  # one for each core
batch_size: 1
