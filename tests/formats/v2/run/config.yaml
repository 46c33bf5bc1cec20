format: 2
name: l96_memoryless
protocol: fast
seed: 0
device: cpu
dtype: float32
accelerate: false
figures: false
forecasts: 0
tensorboard: false
checkpoint_seconds: 30.0
resume: null
run: null
weights: null
trust_code: false
code_dir: /project
code_digest: 30be892a8bd2
behaviour_digest: 82de1e7ca06e
weights_digest: null
request_digest: a9ae1ab10e4c
measured: []
pde:
  _target_: closure.Lorenz96
  cells: 18
  domain_extent: 18.0
  origin: 0.0
  boundary: periodic
  wall_values: 0.0
  subgrid: null
  forcing: 10.0
reduction:
  modes: null
  digest: null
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
units:
  shift: null
  scale: null
  term: null
  network: false
  conditions: {}
data:
  cache_dir: data
  seed: 0
  fine:
    _target_: closure.TwoScaleLorenz96
    cells: 18
    domain_extent: 18.0
    origin: 0.0
    boundary: periodic
    wall_values: 0.0
    subgrid: null
    forcing: 10.0
    fast_per_cell: 20
    time_scale: 0.5
    coupling_to_slow: -1.0
    coupling_to_fast: 1.0
  tolerance: 0.005
  initial_condition:
    _target_: closure.WhiteNoise
  conditions: null
  condition_axes: {}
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
  locate: true
  stride: 1
  train:
    trajectories: 2
    snapshots: 8
    conditions: null
  validation:
    trajectories: 1
    snapshots: 8
    conditions: null
  test:
    trajectories: 2
    snapshots: 6
    conditions: null
  digest: 56afa80da6b4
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
  time_unit: null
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
  conditions: []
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
  updates: 20
  epochs: null
  max_updates: null
  starts: 1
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
  context: 2
  window_stride: 40
  lyapunov_time: 0.8
  threshold: 0.4
  channels: null
  cells: null
  domain_factor: 1
  diagnostics: []
  long_run_steps: 4000
published:
  metric: vpt
  value: 3.2
  source: Table 6.3, memoryless, 10 trajectories
