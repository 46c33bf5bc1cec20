title: "Records on the thesis's tasks: Kuramoto-Sivashinsky and Lorenz-96"
include: [records_burgers]
seeds: 3
note: >-
  Published figures are the thesis's best. The cost is that of one snapshot of one forecast, in a batch of 32. The last
  three columns are of 32 free runs, each over at least 100 training windows: the summed error of the energy spectrum as a share of
  the energy, the total variation distance between the distributions of u, and the largest value.

runs:
  ks:
    overrides: +experiment=ks_best evaluation.diagnostics=[cost,long_run] evaluation.long_run_steps=10000
    only: [fast]
  ks_one_step:
    overrides: +experiment=ks_best_one_step evaluation.diagnostics=[cost,long_run] evaluation.long_run_steps=10000
    only: [fast]
  # Over so long a time the equation itself can settle into a steady pattern, so the reference must be as long.
  ks_long: {of: ks, overrides: &long data.solver.step=0.0625 data.test.trajectories=32 data.test.snapshots=10001}
  ks_one_step_long: {of: ks_one_step, overrides: *long}
  l96:
    overrides: +experiment=l96_best evaluation.diagnostics=[cost,long_run] evaluation.long_run_steps=6000
    only: [fast]

columns:
  - {label: VPT, value: vpt, better: higher}
  - {label: Parameters, value: parameters, digits: 0}
  - {label: Microseconds per snapshot, value: cost, scale: 1.0e+6, digits: 1}
  - {label: Spectrum error, value: long_run.spectrum_error, digits: 3}
  - {label: Distribution error, value: long_run.total_variation, digits: 3}
  - {label: Largest value, value: long_run.largest_value, digits: 1}
rows:
  - {label: "KS, 4 steps per snapshot", run: [ks, ks_long], published: [7.10, null, null, null, null, null]}
  - {label: "KS, 1 step per snapshot", run: [ks_one_step, ks_one_step_long], published: [7.10, null, null, null, null, null]}
  - {label: "KS, 1 step, no network", run: [ks_one_step.baseline, ks_one_step_long.baseline]}
  - {label: Lorenz-96, run: l96, published: [3.72, null, null, null, null, null]}
  - {label: "Lorenz-96, no network", run: l96.baseline}

figures:
  - {kind: run, runs: ks, name: forecast, caption: A test forecast of the Kuramoto-Sivashinsky record.}
  - {kind: run, runs: ks_long, name: long_run, caption: Its long-run statistics.}
  - {kind: run, runs: l96, name: long_run, caption: The long-run statistics of the Lorenz-96 record.}
