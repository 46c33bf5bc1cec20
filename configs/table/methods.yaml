title: "Training methods on Kuramoto-Sivashinsky, with the same equation, network, solver and time"
include: [methods_burgers]
seeds: 3
note: >-
  The 533-parameter network, KenCarp47 at a step of 1/4, the same training data and optimiser, and windows of 8 snapshots.
  The numbers of updates give each method about the same time.

runs:
  volume: {overrides: +experiment=ks_otd gradient=backprop training.unroll=8 training.ramp=false training.snapshots=145, only: [fast]}
  volume_derivatives:
    like: volume
    overrides: &derivatives training=derivative training.batch_size=64 training.updates=14000 training.validate_every=2000
  volume_adjoint: {like: volume, overrides: &adjoint gradient=interpolating_adjoint training.updates=1400 training.validate_every=200}
  volume_backprop: {like: volume, overrides: &backprop training.updates=1800 training.validate_every=300}
  volume_two_stage:
    like: volume
    overrides: &two_stage >-
      training=two_stage training.updates=900 training.learning_rate=1e-3 training.validate_every=300
      +training.stages.derivatives.updates=7000 +training.stages.derivatives.batch_size=64
      +training.stages.derivatives.learning_rate=1e-2 +training.stages.derivatives.validate_every=2000
  spectral: {like: volume, overrides: pde=ks_spectral}
  spectral_derivatives: {like: spectral, overrides: *derivatives}
  spectral_adjoint: {like: spectral, overrides: *adjoint}
  spectral_backprop: {like: spectral, overrides: *backprop}
  spectral_two_stage: {like: spectral, overrides: *two_stage}

columns:
  - {label: VPT on finite volumes, value: vpt}
  - {label: Seconds on finite volumes, value: seconds.training, digits: 0}
  - {label: VPT on the spectral form, value: vpt}
  - {label: Seconds on the spectral form, value: seconds.training, digits: 0}
rows:
  - {label: No network, run: [volume_backprop.baseline, null, spectral_backprop.baseline, null]}
  - {label: Derivative fitting, run: [volume_derivatives, spectral_derivatives]}
  - {label: Adjoint, run: [volume_adjoint, spectral_adjoint]}
  - {label: Backpropagation, run: [volume_backprop, spectral_backprop]}
  - {label: Two stages, run: [volume_two_stage, spectral_two_stage]}

conclusions:
  - {claim: Backpropagation beats the adjoint on finite volumes., first: volume_backprop, second: volume_adjoint}
  - {claim: Backpropagation beats the adjoint on the spectral form., first: spectral_backprop, second: spectral_adjoint}
  - {claim: Backpropagation beats derivative fitting on finite volumes., first: volume_backprop, second: volume_derivatives}
  - {claim: Backpropagation beats derivative fitting on the spectral form., first: spectral_backprop, second: spectral_derivatives}
  - claim: Two stages beat backpropagation alone.
    first: [volume_two_stage, spectral_two_stage]
    second: [volume_backprop, spectral_backprop]
  - {claim: "Under backpropagation, the spectral form beats finite volumes.", first: spectral_backprop, second: volume_backprop}

figures:
  - {kind: columns, columns: [VPT on finite volumes, VPT on the spectral form], caption: VPT by training method and discretisation.}
