title: "Stochastic closures for Lorenz-96"
note: >-
  Each closure is fitted to windows of 1 or 16 snapshots. Its ensemble of 20 adds normal noise of the size of its one-step error on
  the validation data. Scores are means over 4 Lyapunov times. A reliable ensemble has a spread over error of 1. The
  long-run errors are of 32 noisy runs of 4,000 snapshots.

runs:
  white:
    overrides: >-
      +experiment=l96_memoryless model=hybrid network=polynomial dtype=float64 training.unroll=1
      training.optimiser=gauss_newton training.learning_rate=1 training.updates=20 training.batch_size=4096
      training.validation_metric=loss evaluation.steps=80 evaluation.window_stride=120 evaluation.diagnostics=[ensemble,long_run]
    only: [fast]
  red: {like: white, overrides: model=defects model.memory=1 network.autoregressive=true}
  white_16: {like: white, overrides: &windows training.unroll=16 training.batch_size=1024}
  red_16: {like: red, overrides: *windows}

columns:
  - {label: CRPS, value: ensemble.crps, digits: 3}
  - {label: CRPS without noise, value: ensemble.single_crps, digits: 3}
  - {label: Spread over error, value: ensemble.spread_skill}
  - {label: Spectrum error, value: ensemble.long_run.spectrum_error, digits: 3}
  - {label: Spectrum error without noise, value: long_run.spectrum_error, digits: 3}
  - {label: Distribution error, value: ensemble.long_run.total_variation, digits: 3}
rows:
  - {label: "Polynomial and white noise, 1 step", run: white}
  - {label: "Polynomial and AR(1) noise, 1 step", run: red}
  - {label: "Polynomial and white noise, 16 steps", run: white_16}
  - {label: "Polynomial and AR(1) noise, 16 steps", run: red_16}

figures:
  - {kind: run, runs: white, name: ensemble, caption: With white noise.}
  - {kind: run, runs: red, name: ensemble, caption: With AR(1) noise.}
