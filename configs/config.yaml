# The option of each group that a run has unless it chooses another. docs/keys.md lists every setting and its default.
defaults:
  - _self_
  - data: ks
  - model: closure
  - network: large
  - solver: etdrk4
  - gradient: backprop
  - training: trajectory
  - evaluation: ks
  - pde: ks_spectral  # after the groups that pde=own chooses
  - protocol: fast
  - recipe: null
  - override hydra/hydra_logging: none

data:
  solver: {rtol: 1.0e-9, atol: 1.0e-9, max_steps: 100000}

hydra:
  run:
    dir: auto  # outputs/NAME/DATE_TIME_ID
  sweep:
    dir: auto  # outputs/NAME/sweep_DIGEST, the same for the same command, so that repeating it goes on
    subdir: ${hydra.job.num}
