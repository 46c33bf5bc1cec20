format: 1
name: burgers_energy
protocol: fast
seed: 0
device: cpu
dtype: float32
accelerate: false
figures: false
forecasts: 0
tensorboard: false
checkpoint_seconds: 30
resume: null
run: null
weights: null
trust_code: false
code_dir: null
code_digest: null
pde:
  _target_: closure.SkewSymmetricBurgers
  cells: 40
  domain_extent: 6.283185307179586
  viscosity: 0.01
  boundary: inflow
  subgrid: singular_vector
network:
  _target_: closure.EnergyConservingClosure
  hidden:
  - 2
  width: 5
  stencil_width: 3
  dissipative: true
  activation: relu
  input_scale: 1.0
  rate_scale: 10.0
  last_layer_gain: 0.3
layers: {}
scaling:
  input_shift: 0.0
  input_scale: 1.0
  output_scale: 1.0
  rate_scale: 10.0
  last_layer_gain: 0.3
data:
  cache_dir: old
  seed: 0
  fine:
    _target_: closure.SkewSymmetricBurgers
    cells: 200
    domain_extent: 6.283185307179586
    viscosity: 0.01
    boundary: inflow
  initial_condition:
    _target_: closure.RandomInflow
    mean: 2.0
    size: 1.0
    forcing: 0.5
  solver:
    method: rk4
    step: 0.002
    adaptive: false
    rtol: 1.0e-09
    atol: 1.0e-09
    max_steps: 100000
  dtype: float64
  dt: 0.04
  spin_up: 0
  shifts: 1
  filter: block_average
  filter_width: 1.0
  stride: 1
  train:
    trajectories: 2
    snapshots: 8
  validation:
    trajectories: 1
    snapshots: 8
  test:
    trajectories: 2
    snapshots: 8
  digest: null
  path: null
  variable: null
  derivative: null
  axes: null
  t: null
  x: null
  trajectories: null
  times: null
  endpoint: null
  periodic: null
  imaginary: null
  split:
  - 0.6
  - 0.2
  - 0.2
  gap: null
  max_residual: 0.25
model:
  kind: continuous
  physics: true
  memory: 0
  defects: false
  latent: 0
  decay: 3.0
  warmup: 40
solver:
  method: rk4
  step: 0.02
  adaptive: false
  rtol: 0.001
  atol: 1.0e-06
  max_steps: 1000
gradient:
  method: backprop
  checkpoint: false
  truncate: null
training:
  objective: trajectory
  unroll: 2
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
  penalty_weight: 1.0e-06
  updates: 3000
  epochs: null
  max_updates: 5
  batch_size: 16
  optimiser: soap
  learning_rate: 0.002
  schedule: linear
  clip: 1.0
  validate_every: 300
  validation_metric: rmse
  validation_steps: null
  validation_trajectories: null
  validation_snapshots: null
  patience: null
  keep: best
  stages:
    derivatives:
      objective: derivative
      updates: 3000
      batch_size: 64
      learning_rate: 0.01
      validate_every: 1000
      validation_metric: loss
    trajectories:
      objective: trajectory
evaluation:
  steps: 4
  context: 1
  window_stride: null
  lyapunov_time: null
  threshold: 0.4
  channels: 1
  cells: null
  diagnostics: []
  long_run_steps: 4000
published:
  metric: null
  value: null
  source: null
