title: "Records on Kolmogorov flow"
metric: correlation_time
seeds: 3
note: >-
  The published figure is read from a plot by Kochkov et al. (PNAS 118, 2021), whose reference differs from ours. The cost
  is that of one snapshot of one forecast. The last three columns are of 32 free runs, each over 100 training windows or
  more. The classical closures are those of the table flow, and have one seed.

runs:
  best: {overrides: +experiment=kolmogorov_best, only: [fast]}
  memoryless: {overrides: +experiment=kolmogorov_memoryless, only: [fast]}
  best_long:
    of: best
    overrides: &long evaluation.steps=1 evaluation.diagnostics=[cost,long_run] evaluation.long_run_steps=2100
  memoryless_long: {of: memoryless, overrides: *long}
  filter:
    of: flow/spectral_filter
    overrides: &classical >-
      data.test.trajectories=64 data.test.snapshots=261 evaluation.context=41 evaluation.steps=140
      evaluation.diagnostics=[cost,long_run] evaluation.long_run_steps=2100
  backscatter: {of: flow/spectral_backscatter, overrides: *classical}
  smagorinsky: {of: flow/spectral_smagorinsky, overrides: *classical}
  leith: {of: flow/spectral_leith, overrides: *classical}
  dynamic: {of: flow/spectral_dynamic, overrides: *classical}
  gradient: {of: flow/spectral_gradient, overrides: *classical}

columns:
  - {label: Correlation time, value: correlation_time, better: higher}
  - {label: Parameters, value: parameters, digits: 0}
  - {label: Milliseconds per snapshot, value: cost, scale: 1.0e+3}
  - {label: Error of the spectrum, value: long_run.log_spectrum_error, digits: 3}
  - {label: Error of the distribution, value: long_run.total_variation, digits: 4}
  - {label: Largest vorticity, value: long_run.largest_value, digits: 0}
rows:
  - label: With history
    run: [best, best, best_long, best_long, best_long, best_long]
  - label: Memoryless
    run: [memoryless, memoryless, memoryless_long, memoryless_long, memoryless_long, memoryless_long]
    published: [6.0, null, null, null, null, null]
  - {label: Exponential filter, run: filter}
  - {label: Backscatter, run: backscatter}
  - {label: Smagorinsky, run: smagorinsky}
  - {label: Leith, run: leith}
  - {label: Dynamic Smagorinsky, run: dynamic}
  - {label: Gradient model, run: gradient}
  - {label: No network, run: filter.baseline}

conclusions:
  - {claim: History lengthens the forecast., first: best, second: memoryless}

figures:
  - {kind: run, runs: best, name: forecast, caption: A test forecast of the record with history.}
  - {kind: run, runs: best_long, name: long_run, caption: Its long-run statistics.}
