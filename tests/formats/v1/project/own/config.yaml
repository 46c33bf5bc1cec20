format: 1
name: l96_memoryless
protocol: fast
seed: 1
device: cpu
dtype: float32
accelerate: false
figures: false
forecasts: 0
tensorboard: false
checkpoint_seconds: 1.0e-09
resume: null
run: null
weights: null
trust_code: false
code_dir: /project
code_digest: 94a53fc59179
pde:
  _target_: closure.Lorenz96
  cells: 18
  domain_extent: 18
  forcing: 10.0
network:
  _target_: stored_network.Pointwise
  hidden:
  - 2
  width: 9
  activation: tanh
  square: true
  difference: true
  input_shift: 2.5
  input_scale: 3.5
  output_scale: 1.0
  last_layer_gain: 0.1
layers: {}
scaling:
  input_shift: 2.5
  input_scale: 3.5
  output_scale: 1.0
  rate_scale: 1.0
  last_layer_gain: 0.1
data:
  cache_dir: data
  seed: 0
  fine:
    _target_: closure.TwoScaleLorenz96
    cells: 18
    domain_extent: 18
    forcing: 10.0
    fast_per_cell: 20
    time_scale: 0.5
    coupling_to_slow: -1.0
    coupling_to_fast: 1.0
  initial_condition:
    _target_: closure.WhiteNoise
  solver:
    method: vern7
    step: 0.01
    adaptive: false
    rtol: 1.0e-09
    atol: 1.0e-09
    max_steps: 100000
  dtype: float64
  dt: 0.04
  spin_up: 2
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
  step: 0.04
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
  updates: 40
  epochs: null
  max_updates: null
  batch_size: 2
  optimiser: adam
  learning_rate: 0.003
  schedule: linear
  clip: null
  validate_every: 200
  validation_metric: rmse
  validation_steps: 4
  validation_trajectories: null
  validation_snapshots: null
  patience: null
  keep: best
  stages: {}
evaluation:
  steps: 4
  context: 1
  window_stride: 40
  lyapunov_time: 0.8
  threshold: 0.4
  channels: null
  cells: null
  diagnostics: []
  long_run_steps: 4000
published:
  metric: vpt
  value: 3.2
  source: Table 6.3, memoryless, 10 trajectories
