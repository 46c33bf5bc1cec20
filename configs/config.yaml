# Every setting with its default. docs/configuration.md explains them.
defaults:
  - launch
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
  - override hydra/job_logging: stdout

name: custom
protocol: ???
seed: 0               # of the weights and batches; data.seed is the data's
device: auto          # auto, cpu, cuda or cuda:N
dtype: float32        # float32, float64 or auto
accelerate: auto      # auto, true or false
figures: true
forecasts: 4          # test forecasts that are saved to forecasts.h5
tensorboard: false    # also logs the history to the run's tensorboard/ folder
checkpoint_seconds: 30
resume: null          # a run folder to continue
run: null             # a run folder to evaluate
weights: null         # a folder of the author's .jld2 files, to evaluate in place of training
trust_code: false     # lets resume= and run= import classes from outside this package
code_dir: null        # the folder of your own modules; null is the working folder
code_digest: null     # filled in, so that a run notices when they change
measured: []          # filled in: the steps and grids that were auto

pde: {}
network: {}
layers: {}
# For whichever network asks for them, so that a recipe need not know the network.
scaling: {input_shift: 0.0, input_scale: 1.0, output_scale: 1.0, rate_scale: 1.0, last_layer_gain: 1.0}
# One number for each field. With no scale, the loss and the scores take the fields as they are.
units: {shift: null, scale: null, term: null, network: false}

data:
  cache_dir: data
  seed: 0
  fine: {}
  tolerance: 0.005    # the error in space up to which fine.cells=auto refines
  initial_condition: {}
  solver: {method: "???", step: null, adaptive: false, rtol: 1.0e-9, atol: 1.0e-9, max_steps: 100000}
  dtype: float64
  dt: ???
  spin_up: 0          # snapshots dropped from the start
  shifts: 1           # training trajectories from each fine run, at offsets within a coarse cell
  filter: block_average  # or gaussian, spectral_cutoff, subsample
  filter_width: 1.0   # of the Gaussian, in coarse cells
  locate: true        # puts the coarse grid's centres where the filter gives its values
  stride: 1           # the model sees every so-manyth snapshot
  train: {trajectories: "???", snapshots: "???"}
  validation: {trajectories: "???", snapshots: "???"}
  test: {trajectories: "???", snapshots: "???"}
  digest: null        # filled in, of the file or of your own equation
  # For +experiment=own_data. What is null is inferred from the file.
  path: null
  variable: null      # the field, or a list of fields
  derivative: null    # its time derivative; false ignores it
  axes: null          # such as [trajectory, time, x]
  t: null             # the variable that holds the times; false ignores it
  x: null             # likewise for the points
  trajectories: null  # [FIRST, STOP]
  times: null         # [FIRST, STOP], in snapshots
  endpoint: null      # whether the last point repeats the first
  periodic: null      # true joins ends that do not meet
  imaginary: null     # drop or channel
  split: [0.6, 0.2, 0.2]
  gap: null           # snapshots left out between parts in time
  max_residual: 0.25  # data that fits the equation worse is refused

model:
  kind: continuous    # continuous, discrete or direct
  physics: true       # whether the coarse equation f is part of the model
  memory: 0           # past states of a discrete model, latent channels of a continuous one
  defects: false      # a discrete model also reads what the solver missed on its past steps
  latent: 0           # channels that a discrete model's recurrent network keeps
  decay: 3.0          # of a continuous model's latent channels
  warmup: 40          # snapshots that initialise latent channels

solver:
  method: ???
  step: null          # the longest step; null is the snapshot interval
  adaptive: false
  rtol: 1.0e-3
  atol: 1.0e-6
  max_steps: 1000     # attempts per snapshot, after which an adaptive solve has diverged

gradient:
  method: ???
  checkpoint: false
  truncate: null

training:
  objective: trajectory
  unroll: 8
  ramp: false
  context: null
  snapshots: null
  labels: stored
  loss_decay: 0.0
  geometric: false
  teacher_forcing: null
  input_noise: 0.0
  mirror: false
  penalty: null
  penalty_weight: 1.0e-6
  updates: 2000
  epochs: null
  max_updates: null
  starts: 1
  batch_size: 32
  optimiser: soap
  learning_rate: 1.0e-2
  schedule: linear
  clip: null
  validate_every: 200
  validation_metric: loss
  validation_steps: null
  validation_trajectories: null
  validation_snapshots: null
  patience: null
  keep: best
  stages: {}

evaluation:
  steps: ???
  context: 1
  window_stride: null
  lyapunov_time: null
  threshold: 0.4
  channels: null
  cells: null
  diagnostics: []
  long_run_steps: 4000

published: {metric: null, value: null, source: null}
