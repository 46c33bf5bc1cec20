title: "Does derivative fitting fail in two dimensions? Closures on the staggered grid, and free runs of 100 time units"
metric: correlation_time
note: >-
  The plain network has three hidden layers of 16 channels. Each of the 32 test trajectories starts a free run. Its spectrum's
  error is the root mean square of log10 of its ratio to the reference's, and is missing if a run diverged.

runs:
  common:
    overrides: +experiment=kolmogorov_energy evaluation.diagnostics=[long_run] evaluation.long_run_steps=2000
    only: [fast]
  skew_derivatives: {like: common, overrides: training=derivative training.batch_size=8 training.updates=1500}
  derivatives:
    like: skew_derivatives
    overrides: network=convolutional network.width=3 network.activation=silu
  noise: {like: derivatives, overrides: training.input_noise=0.02}
  penalty: {like: derivatives, overrides: training.penalty=l2 training.penalty_weight=0.1}
  unrolled:
    like: common
    overrides: network=convolutional network.width=3 network.activation=silu training.unroll=4 training.updates=500

columns:
  - {label: Correlation time, value: correlation_time, better: higher}
  - {label: A priori correlation, value: a_priori.correlation}
  - {label: Free runs that diverge, value: long_run.diverged, digits: 0}
  - {label: Largest vorticity, value: long_run.largest_value, digits: 0}
  - {label: Error of the spectrum, value: long_run.log_spectrum_error}
rows:
  - {label: No network, run: [derivatives.baseline, null, derivatives.baseline, derivatives.baseline, derivatives.baseline]}
  - {label: Derivative fitting, run: derivatives}
  - {label: With input noise, run: noise}
  - {label: With a penalty on the weights, run: penalty}
  - {label: In skew-symmetric form, run: skew_derivatives}
  - {label: An unroll of 4 snapshots, run: unrolled}

conclusions:
  - {claim: Derivative fitting beats no network., first: derivatives, second: derivatives.baseline}
  - {claim: Noise helps it., first: noise, second: derivatives}
  - {claim: The penalty helps it., first: penalty, second: derivatives}
  - {claim: The skew-symmetric form helps it., first: skew_derivatives, second: derivatives}
  - {claim: A short unroll beats it., first: unrolled, second: derivatives}
