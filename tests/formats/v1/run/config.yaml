format: 1
name: l96_delay
protocol: fast
seed: 0
device: auto
dtype: float32
accelerate: false
figures: false
tensorboard: false
checkpoint_seconds: 30
resume: null
run: null
weights: null
trust_code: false
pde:
  _target_: closure.Lorenz96
  cells: 18
  domain_extent: 18
  forcing: 10.0
network:
  _target_: closure.ConvNet
  hidden:
  - 2
  width: 5
  activation: tanh
  square: false
  difference: false
  input_shift: 2.5
  input_scale: 3.5
  output_scale: 1.0
  last_layer_gain: 0.1
layers:
  continuous_0:
  - 2
  - 4
  - 8
  - 8
  - 4
  - 2
  discrete_1:
  - 4
  - 8
  - 8
  - 4
  - 2
  discrete_3:
  - 16
  - 12
  - 8
  - 4
  - 2
  discrete_7:
  - 32
  - 16
  - 8
  - 4
  - 2
  discrete_15:
  - 64
  - 32
  - 16
  - 8
  - 4
  - 2
  continuous_1:
  - 4
  - 8
  - 8
  - 4
  continuous_3:
  - 16
  - 16
  - 12
  - 8
  continuous_7:
  - 32
  - 32
  - 16
  - 12
  continuous_15:
  - 64
  - 64
  - 32
  - 24
  other:
  - 16
  - 16
  - 12
  - 8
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
  spin_up: 40
  stride: 1
  train:
    trajectories: 2
    snapshots: 6
  validation:
    trajectories: 2
    snapshots: 6
  test:
    trajectories: 2
    snapshots: 6
model:
  kind: discrete
  physics: true
  memory: 1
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
  teacher_forcing: null
  input_noise: 0.0
  penalty: null
  penalty_weight: 1.0e-06
  updates: 20
  epochs: null
  max_updates: null
  batch_size: 32
  optimiser: adam
  learning_rate: 0.003
  schedule: linear
  clip: null
  validate_every: 10
  validation_metric: rmse
  validation_steps: 2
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
  diagnostics: []
  long_run_steps: 4000
published:
  metric: vpt
  value: 3.27
  source: Table 6.3, delay model with 3 past states, 10 trajectories
