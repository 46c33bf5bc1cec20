title: "Closures for Kolmogorov flow, on the spectral grid of 64 x 64 and the staggered grid of 32 x 32"
metric: correlation_time
include: [flow_derivatives]
note: >-
  The constants of each classical closure are those of 12 tries that give the longest correlation time on the validation
  data. The two grids have their own test sets.

runs:
  spectral: {overrides: +experiment=kolmogorov, only: [fast]}
  spectral_classical:
    like: spectral
    overrides: >-
      model=closure training=constants training.validation_metric=correlation_time training.validation_steps=110
      training.validation_snapshots=null
  spectral_smagorinsky: {like: spectral_classical, overrides: network=smagorinsky network.constant=0.12}
  spectral_leith: {like: spectral_classical, overrides: network=leith}
  spectral_dynamic: {like: spectral_classical, overrides: network=dynamic_smagorinsky}
  spectral_gradient: {like: spectral_classical, overrides: network=gradient_model network.factor=0.1}
  spectral_filter: {like: spectral_classical, overrides: network=exponential_filter network.strength=1.0}
  spectral_backscatter: {like: spectral_classical, overrides: network=backscatter}

  skew: {overrides: +experiment=kolmogorov_energy, only: [fast]}
  stress: {like: skew, overrides: network=flow model=corrector}
  classical: {like: skew, overrides: training=constants training.validation_metric=correlation_time}
  smagorinsky: {like: classical, overrides: network=smagorinsky}
  leith: {like: classical, overrides: network=leith}
  dynamic: {like: classical, overrides: network=dynamic_smagorinsky}
  gradient: {like: classical, overrides: network=gradient_model}
  filter: {like: classical, overrides: network=exponential_filter network.strength=1.0}
  backscatter: {like: classical, overrides: network=backscatter network.constant=0.2}

columns:
  - {label: Correlation time, value: correlation_time, better: higher}
  - {label: A priori correlation, value: a_priori.correlation}
  - {label: Parameters, value: parameters, digits: 0}
rows:
  - {label: "Spectral: no network", run: [spectral.baseline, null, null]}
  - {label: "Spectral: Smagorinsky", run: spectral_smagorinsky}
  - {label: "Spectral: Leith", run: spectral_leith}
  - {label: "Spectral: dynamic Smagorinsky", run: spectral_dynamic}
  - {label: "Spectral: gradient model", run: spectral_gradient}
  - {label: "Spectral: exponential filter", run: spectral_filter}
  - {label: "Spectral: backscatter", run: spectral_backscatter}
  - {label: "Spectral: learned stress", run: spectral}
  - {label: "Staggered: no network", run: [skew.baseline, null, null]}
  - {label: "Staggered: Smagorinsky", run: smagorinsky}
  - {label: "Staggered: Leith", run: leith}
  - {label: "Staggered: dynamic Smagorinsky", run: dynamic}
  - {label: "Staggered: gradient model", run: gradient}
  - {label: "Staggered: exponential filter", run: filter}
  - {label: "Staggered: backscatter", run: backscatter}
  - {label: "Staggered: skew-symmetric", run: skew}
  - {label: "Staggered: learned stress", run: stress}

conclusions:
  - {claim: "On the spectral grid, the learned stress beats Smagorinsky.", first: spectral, second: spectral_smagorinsky}
  - {claim: It beats Leith., first: spectral, second: spectral_leith}
  - {claim: It beats dynamic Smagorinsky., first: spectral, second: spectral_dynamic}
  - {claim: It beats the gradient model., first: spectral, second: spectral_gradient}
  - {claim: It beats the exponential filter., first: spectral, second: spectral_filter}
  - {claim: It beats backscatter., first: spectral, second: spectral_backscatter}
  - {claim: "On the staggered grid, the skew-symmetric closure beats Smagorinsky.", first: skew, second: smagorinsky}
  - {claim: A learned stress beats the skew-symmetric closure., first: stress, second: skew}
