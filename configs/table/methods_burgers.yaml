title: "Training methods on Burgers' equation, with the same equation, network, solver and time"
metric: rmse
seeds: 3
note: >-
  Model 8 with the 533-parameter network, Tsit5 at a step of 1/128, the same training data and optimiser, and windows of
  8 snapshots. The numbers of updates give each method about the same time.

runs:
  common: {overrides: +experiment=burgers_closure training.unroll=8 training.ramp=false, only: [fast]}
  derivatives: {like: common, overrides: training=derivative training.batch_size=64 training.updates=13000}
  adjoint: {like: common, overrides: gradient=interpolating_adjoint training.updates=5600}
  backprop: {like: common, overrides: training.updates=6400}
  two_stage:
    like: common
    overrides: >-
      training=two_stage training.updates=3200
      +training.stages.derivatives.updates=6500 +training.stages.derivatives.batch_size=64

columns:
  - {label: RMSE, value: rmse, digits: 4}
  - {label: Median RMSE, value: rmse.median, digits: 4}
  - {label: Seconds, value: seconds.training, digits: 0}
rows:
  - {label: No network, run: [backprop.baseline, backprop.baseline, null]}
  - {label: Derivative fitting, run: derivatives}
  - {label: Adjoint, run: adjoint}
  - {label: Backpropagation, run: backprop}
  - {label: Two stages, run: two_stage}

conclusions:
  - {claim: Backpropagation beats the adjoint., first: backprop, second: adjoint}
  - {claim: Backpropagation beats derivative fitting., first: backprop, second: derivatives}
  - {claim: Two stages beat backpropagation alone., first: two_stage, second: backprop}

figures:
  - {kind: columns, columns: [Median RMSE], caption: "The median RMSE by training method. It is missing if most forecasts of a seed diverged."}
