# Optuna chooses among the swept values by their validation scores. It needs the optuna extra.
n_trials: 20
n_jobs: 2  # trials that are chosen together, and that a launcher can run side by side
seed: 0
params: null
